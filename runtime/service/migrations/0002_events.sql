-- The proof that one subscription has handled one event.
CREATE TABLE symbolon.receipts (
    id           uuid NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    -- Empty for an operator's leave to run a message that is older than the retention period.
    subscription text COLLATE "C" NOT NULL,
    PRIMARY KEY (id, subscription)
);
CREATE INDEX receipts_by_age ON symbolon.receipts (created_at);

-- The guard of every projected state, and the state of those that are documents. A removal keeps its row.
CREATE TABLE symbolon.copies (
    epoch    bigint NOT NULL,
    revision bigint NOT NULL,
    index    bigint NOT NULL,
    -- When an event last changed it. Null after a repair.
    event_at timestamptz,
    schema   integer,
    present  boolean NOT NULL,
    model    text COLLATE "C" NOT NULL,
    id       text COLLATE "C" NOT NULL,
    -- <owner>.<stream>
    stream   text COLLATE "C" NOT NULL,
    state    jsonb,
    PRIMARY KEY (model, id, stream)
) WITH (fillfactor = 85);

-- For each view that a read model follows: how far its run has come, and what an operator wants.
CREATE TABLE symbolon.follows (
    view       text PRIMARY KEY,
    model      text NOT NULL,
    -- Of the last checkpoint that was repaired from. Its owner's events of an earlier one are void.
    epoch      bigint NOT NULL,
    generation bigint NOT NULL,
    progress   jsonb NOT NULL,
    wanted     jsonb
);

COMMENT ON COLUMN symbolon.outbox.created_at IS 'For a timer, when it falls due. Until then it is no backlog.';

-- A row with a wait is a timer. It is not leased, since nobody sends it from memory.
DROP FUNCTION symbolon.commit;
CREATE FUNCTION symbolon.commit(
    types text[], ids text[], loaded_versions bigint[], bumps boolean[], presents boolean[], schemas integer[], states text[],
    callers text[], command_ids uuid[], fingerprints bytea[], requests bytea[], versions bigint[], answers bytea[],
    row_members bigint[], row_ids uuid[], row_callers text[], row_keys text[], row_headers text[], row_bodies bytea[],
    row_lives double precision[], row_intents bytea[], lease double precision,
    row_waits double precision[] DEFAULT NULL
) RETURNS SETOF bigint
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s' AS $$
BEGIN
    RETURN QUERY
    WITH member AS (
        SELECT * FROM unnest(types, ids, loaded_versions, bumps, presents, schemas, states, callers, command_ids, fingerprints, requests, versions, answers)
        WITH ORDINALITY m (type, id, loaded, bump, present, schema, state, caller, command_id, fingerprint, request, version, answer, n)
    ), written AS (
        INSERT INTO symbolon.aggregates AS a (type, id, version, present, schema, state)
        SELECT m.type, m.id, m.loaded + 1, m.present, m.schema, m.state::jsonb FROM member m WHERE m.bump
        ORDER BY m.type COLLATE "C", m.id COLLATE "C"
        ON CONFLICT (type, id) DO UPDATE SET
            version = excluded.version,
            present = coalesce(excluded.present, a.present),
            schema = CASE WHEN excluded.present IS NULL THEN a.schema ELSE excluded.schema END,
            state = CASE WHEN excluded.present IS NULL THEN a.state ELSE excluded.state END
        WHERE a.version = excluded.version - 1
        RETURNING a.type, a.id
    ), won AS (
        SELECT * FROM member m WHERE CASE
            WHEN m.bump THEN (m.type, m.id) IN (SELECT w.type COLLATE "default", w.id COLLATE "default" FROM written w)
            WHEN m.loaded IS NULL THEN true
            ELSE m.loaded = coalesce((SELECT a.version FROM symbolon.aggregates a WHERE a.type = m.type AND a.id = m.id), 0)
        END
    ), answered AS (
        INSERT INTO symbolon.outcomes (command_id, caller, fingerprint, request, version, answer)
        SELECT w.command_id, w.caller, w.fingerprint, w.request, w.version, w.answer FROM won w WHERE w.loaded IS NOT NULL
    ), staged AS (
        INSERT INTO symbolon.outbox (id, caller, routing_key, headers, body, intent, expires_at, available_at, created_at, generation, in_doubt)
        SELECT r.id, r.caller, r.key, r.headers::jsonb, r.body, r.intent,
               now() + make_interval(secs => r.life), now() + make_interval(secs => coalesce(r.wait, least(lease, r.life))),
               now() + make_interval(secs => coalesce(r.wait, 0)), (r.wait IS NULL)::integer, r.wait IS NULL
        FROM unnest(row_members, row_ids, row_callers, row_keys, row_headers, row_bodies, row_lives, row_intents, row_waits)
            r (n, id, caller, key, headers, body, life, intent, wait)
        WHERE r.n IN (SELECT w.n FROM won w)
    )
    SELECT w.n FROM won w;
END $$;

-- Commits the members that have no receipt yet. It returns their places, and whether each one's
-- state was the newest. A member with no model changes no guard.
CREATE FUNCTION symbolon.consume(
    event_ids uuid[], subscriptions text[],
    models text[], ids text[], streams text[], epochs bigint[], revisions bigint[], indexes bigint[], presents boolean[], schemas integer[], states text[],
    row_members bigint[], row_ids uuid[], row_keys text[], row_headers text[], row_bodies bytea[], row_waits double precision[],
    lease double precision
) RETURNS TABLE (place bigint, is_newest boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s'
SET enable_nestloop = off AS $$
BEGIN
    RETURN QUERY
    WITH member AS (
        SELECT DISTINCT ON (m.event_id, m.subscription) *
        FROM unnest(event_ids, subscriptions, models, ids, streams, epochs, revisions, indexes, presents, schemas, states)
            WITH ORDINALITY m (event_id, subscription, model, id, stream, epoch, revision, index, present, schema, state, n)
        ORDER BY m.event_id, m.subscription
    ), received AS (
        INSERT INTO symbolon.receipts AS r (id, subscription) SELECT m.event_id, m.subscription FROM member m
        ON CONFLICT DO NOTHING RETURNING r.id, r.subscription COLLATE "default"
    ), won AS (
        SELECT m.* FROM member m JOIN received r ON r.id = m.event_id AND r.subscription = m.subscription
    ), newest AS (
        SELECT DISTINCT ON (w.model, w.id, w.stream) * FROM won w WHERE w.model IS NOT NULL AND NOT EXISTS (
            SELECT FROM symbolon.follows f
            WHERE f.model = w.model AND split_part(f.view, '.', 1) = split_part(w.stream, '.', 1) AND f.epoch > w.epoch
        )
        ORDER BY w.model, w.id, w.stream, w.epoch DESC, w.revision DESC, w.index DESC
    ), copied AS (
        INSERT INTO symbolon.copies AS c (model, id, stream, epoch, revision, index, event_at, present, schema, state)
        SELECT w.model, w.id, w.stream, w.epoch, w.revision, w.index, now(), w.present, w.schema, w.state::jsonb FROM newest w
        ON CONFLICT (model, id, stream) DO UPDATE SET
            epoch = excluded.epoch, revision = excluded.revision, index = excluded.index, event_at = excluded.event_at,
            present = excluded.present, schema = excluded.schema, state = excluded.state
        WHERE (excluded.epoch, excluded.revision, excluded.index) > (c.epoch, c.revision, c.index)
        RETURNING c.model COLLATE "default", c.id COLLATE "default", c.stream COLLATE "default"
    ), staged AS (
        -- Ids are derived, and a timer can outlast the receipt of the event that set it.
        INSERT INTO symbolon.outbox (id, caller, routing_key, headers, body, available_at, created_at, generation, in_doubt)
        SELECT r.id, '', r.key, r.headers::jsonb, r.body, now() + make_interval(secs => coalesce(r.wait, lease)),
               now() + make_interval(secs => coalesce(r.wait, 0)), (r.wait IS NULL)::integer, r.wait IS NULL
        FROM unnest(row_members, row_ids, row_keys, row_headers, row_bodies, row_waits) r (n, id, key, headers, body, wait)
        WHERE r.n IN (SELECT w.n FROM won w)
        ON CONFLICT DO NOTHING
    )
    SELECT w.n, w.n IN (SELECT l.n FROM newest l JOIN copied c USING (model, id, stream)) FROM won w;
END $$;

CREATE FUNCTION symbolon.find_receipts(ids uuid[], subscriptions text[]) RETURNS SETOF boolean
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT r.id IS NOT NULL FROM unnest(ids, subscriptions) WITH ORDINALITY m (id, subscription, n)
    LEFT JOIN LATERAL (SELECT * FROM symbolon.receipts r WHERE r.id = m.id AND r.subscription = m.subscription LIMIT 1) r ON true
    ORDER BY m.n;
END $$;

-- Where several streams have an id, the first by name answers.
CREATE FUNCTION symbolon.read_copies(models text[], ids text[])
RETURNS TABLE (place bigint, stream text, revision bigint, schema integer, state text)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, c.stream COLLATE "default", c.revision, c.schema, c.state::text
    FROM unnest(models, ids) WITH ORDINALITY m (model, id, n), LATERAL (
        SELECT * FROM symbolon.copies c WHERE c.model = m.model AND c.id = m.id AND c.present ORDER BY c.stream LIMIT 1
    ) c;
END $$;
