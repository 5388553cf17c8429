-- What this context handles, and since when. `symbolon-admin recover` sends it nothing older.
CREATE TABLE symbolon.handlers (
    -- Both are empty in the one row that stands for all of the context's commands.
    subscription text COLLATE "C" NOT NULL,
    kind         text COLLATE "C" NOT NULL,
    since        timestamptz NOT NULL DEFAULT now(),
    -- How long its receipts or outcomes are kept.
    retention    interval NOT NULL,
    -- False once a replica without it has started, until a replica with it reports again.
    is_current   boolean NOT NULL DEFAULT true,
    PRIMARY KEY (subscription, kind)
);
INSERT INTO symbolon.handlers (subscription, kind, retention) VALUES ('', '', interval '30 days');

-- Ids that a handler makes are derived from this, so that a retry repeats them and no caller can guess them.
ALTER TABLE symbolon.epoch ADD COLUMN secret uuid NOT NULL DEFAULT gen_random_uuid();

-- A commit that has been answered must survive a crash, whatever the database's default is. Any other
-- value of the setting waits for the disk already, and may wait for standbys too, so it is left alone.
CREATE FUNCTION symbolon.commit_durably() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    RETURN NULL;
END $$;
CREATE TRIGGER commit_durably BEFORE INSERT ON symbolon.outcomes
    WHEN (current_setting('synchronous_commit') = 'off') EXECUTE FUNCTION symbolon.commit_durably();
CREATE TRIGGER commit_durably BEFORE INSERT ON symbolon.receipts
    WHEN (current_setting('synchronous_commit') = 'off') EXECUTE FUNCTION symbolon.commit_durably();
CREATE TRIGGER commit_durably BEFORE INSERT ON symbolon.outbox
    WHEN (current_setting('synchronous_commit') = 'off') EXECUTE FUNCTION symbolon.commit_durably();

-- Ids of staged rows are derived from their command, and a timer can outlast that command's outcome.
-- So a staged row that exists is skipped. A reply that exists still fails the commit.
CREATE OR REPLACE FUNCTION symbolon.commit(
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
        WHERE r.n IN (SELECT w.n FROM won w) AND (r.caller <> '' OR NOT EXISTS (
            SELECT FROM symbolon.outbox kept WHERE kept.id = r.id AND kept.caller = '' OFFSET 0
        ))
    )
    SELECT w.n FROM won w;
END $$;

-- A retry is a row too. It is no history, so it is deleted once it has been published.
CREATE OR REPLACE FUNCTION symbolon.settle(ids uuid[], callers text[], generations integer[], errors text[], waits double precision[], doubts boolean[])
RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
    SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    retries uuid[];
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    WITH settled AS (
        UPDATE symbolon.outbox o SET
            finished_at = CASE WHEN s.error IS NULL THEN now() END,
            last_error = s.error,
            in_doubt = s.doubt,
            available_at = least(now() + make_interval(secs => s.wait), o.expires_at)
        FROM unnest(ids, callers, generations, errors, waits, doubts) s (id, caller, generation, error, wait, doubt)
        WHERE o.id = s.id AND o.caller = s.caller AND o.generation = s.generation
        RETURNING o.id, s.error IS NULL AND o.headers ? 'x-symbolon-caller' AS is_published_retry
    )
    SELECT array_agg(id) INTO retries FROM settled WHERE is_published_retry;
    IF retries IS NOT NULL THEN
        DELETE FROM symbolon.outbox o WHERE o.id = ANY (retries) AND o.caller = '';
    END IF;
END $$;

-- Returns each member whose state was the newest, or that had no receipt. Only the first delivery of an event stages
-- rows. A state needs no receipt, since its position keeps it from applying twice. That matters after a restore: a
-- command that is sent again makes an event with the same id in a later epoch, which a repaired copy must get.
DROP FUNCTION symbolon.consume;
CREATE FUNCTION symbolon.consume(
    event_ids uuid[], subscriptions text[],
    models text[], ids text[], streams text[], epochs bigint[], revisions bigint[], indexes bigint[], presents boolean[], schemas integer[], states text[],
    row_members bigint[], row_ids uuid[], row_keys text[], row_headers text[], row_bodies bytea[], row_waits double precision[],
    lease double precision
) RETURNS TABLE (place bigint, is_newest boolean, is_first boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s'
SET enable_nestloop = off AS $$
BEGIN
    RETURN QUERY
    WITH member AS (
        SELECT DISTINCT ON (m.event_id, m.subscription) *
        FROM unnest(event_ids, subscriptions, models, ids, streams, epochs, revisions, indexes, presents, schemas, states)
            WITH ORDINALITY m (event_id, subscription, model, id, stream, epoch, revision, index, present, schema, state, n)
        ORDER BY m.event_id, m.subscription, m.epoch DESC
    ), received AS (
        INSERT INTO symbolon.receipts AS r (id, subscription) SELECT m.event_id, m.subscription FROM member m
        ON CONFLICT DO NOTHING RETURNING r.id, r.subscription COLLATE "default"
    ), won AS (
        SELECT m.* FROM member m JOIN received r ON r.id = m.event_id AND r.subscription = m.subscription
    ), newest AS (
        SELECT DISTINCT ON (w.model, w.id, w.stream) * FROM member w WHERE w.model IS NOT NULL AND NOT EXISTS (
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
    SELECT * FROM (
        SELECT m.n, m.n IN (SELECT l.n FROM newest l JOIN copied c USING (model, id, stream)) AS changed,
               m.n IN (SELECT w.n FROM won w) AS received
        FROM member m
    ) result WHERE changed OR received;
END $$;

-- Replacing a function resets its settings.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
        ALTER FUNCTION symbolon.commit SET default_toast_compression = lz4;
        ALTER FUNCTION symbolon.consume SET default_toast_compression = lz4;
    END IF;
END $$;

-- Every stream's row under each id, since only the reader knows which one it means. A removal's row is given too,
-- since an own table may have had increments after it.
CREATE OR REPLACE FUNCTION symbolon.read_copies(models text[], ids text[])
RETURNS TABLE (place bigint, stream text, revision bigint, schema integer, state text)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, c.stream COLLATE "default", c.revision, c.schema, c.state::text
    FROM unnest(models, ids) WITH ORDINALITY m (model, id, n), LATERAL (
        SELECT * FROM symbolon.copies c WHERE c.model = m.model AND c.id = m.id ORDER BY c.stream
    ) c;
END $$;
