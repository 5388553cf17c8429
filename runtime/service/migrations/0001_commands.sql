-- Every aggregate's version, and the state of those that are documents. A row is never deleted.
CREATE TABLE symbolon.aggregates (
    type    text COLLATE "C" NOT NULL,
    id      text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    -- False once it is removed, and null if it has only ever recorded facts.
    present boolean,
    schema  integer,
    state   jsonb,
    PRIMARY KEY (type, id)
) WITH (fillfactor = 85);

-- Each command's answer. The two unique indexes are what makes a command apply once.
CREATE TABLE symbolon.outcomes (
    command_id  uuid NOT NULL,
    -- The aggregate's version after a success, and null for a rejection.
    version     bigint,
    created_at  timestamptz NOT NULL DEFAULT now(),
    caller      text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    request     bytea NOT NULL,
    answer      bytea NOT NULL,
    PRIMARY KEY (command_id, caller, fingerprint)
);
CREATE UNIQUE INDEX outcomes_one_success ON symbolon.outcomes (command_id, caller) WHERE version IS NOT NULL;
CREATE INDEX outcomes_by_age ON symbolon.outcomes (created_at);

-- What is to be published. A reply's row is also its request's receipt.
CREATE TABLE symbolon.outbox (
    id           uuid NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT now(),
    -- When its lease or its back-off ends.
    available_at timestamptz NOT NULL,
    -- Set for a reply.
    expires_at   timestamptz,
    finished_at  timestamptz,
    generation   integer NOT NULL DEFAULT 1,
    -- Whether an attempt may have arrived.
    in_doubt     boolean NOT NULL DEFAULT true,
    -- For a reply, whose request `id` names. Otherwise empty.
    caller       text COLLATE "C" NOT NULL,
    routing_key  text NOT NULL,
    headers      jsonb,
    body         bytea NOT NULL,
    -- For a reply, the command id and fingerprint that it answers.
    intent       bytea,
    last_error   text,
    PRIMARY KEY (id, caller)
);
CREATE INDEX outbox_pending ON symbolon.outbox (available_at) WHERE finished_at IS NULL;
CREATE INDEX outbox_finished ON symbolon.outbox (finished_at) WHERE finished_at IS NOT NULL;

-- The busy statements are functions so that they can carry settings of their own. Each is planned
-- once, and for indexes: a plan made while a table was small would go on scanning it as it grew.

CREATE FUNCTION symbolon.load(types text[], ids text[], callers text[], command_ids uuid[], request_ids uuid[])
RETURNS TABLE (
    member bigint, version bigint, schema integer, state text, address text, intent bytea, reply bytea,
    fingerprint bytea, request bytea, outcome_version bigint, answer bytea
)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, a.version, a.schema, a.state::text, r.routing_key, r.intent, r.body,
           o.fingerprint, o.request, o.version, o.answer
    FROM unnest(types, ids, callers, command_ids, request_ids) WITH ORDINALITY m (type, id, caller, command_id, request_id, n)
    LEFT JOIN LATERAL (SELECT * FROM symbolon.aggregates a WHERE a.type = m.type AND a.id = m.id LIMIT 1) a ON true
    LEFT JOIN LATERAL (SELECT * FROM symbolon.outbox r WHERE r.id = m.request_id AND r.caller = m.caller LIMIT 1) r ON true
    LEFT JOIN LATERAL (SELECT * FROM symbolon.outcomes o WHERE o.command_id = m.command_id AND o.caller = m.caller OFFSET 0) o ON true;
END $$;

-- Commits the members whose aggregates still have the versions that were loaded, and returns their
-- places. A member with no loaded version only adds outbox rows.
CREATE FUNCTION symbolon.commit(
    types text[], ids text[], loaded_versions bigint[], bumps boolean[], presents boolean[], schemas integer[], states text[],
    callers text[], command_ids uuid[], fingerprints bytea[], requests bytea[], versions bigint[], answers bytea[],
    row_members bigint[], row_ids uuid[], row_callers text[], row_keys text[], row_headers text[], row_bodies bytea[],
    row_lives double precision[], row_intents bytea[], lease double precision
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
        INSERT INTO symbolon.outbox (id, caller, routing_key, headers, body, intent, expires_at, available_at)
        SELECT r.id, r.caller, r.key, r.headers::jsonb, r.body, r.intent,
               now() + make_interval(secs => r.life), now() + make_interval(secs => least(lease, r.life))
        FROM unnest(row_members, row_ids, row_callers, row_keys, row_headers, row_bodies, row_lives, row_intents)
             r (n, id, caller, key, headers, body, life, intent)
        WHERE r.n IN (SELECT w.n FROM won w)
    )
    SELECT w.n FROM won w;
END $$;

-- Leases due rows, up to a count and a size. A reply that has expired ends here, and has no body.
CREATE FUNCTION symbolon.claim(most integer, most_bytes bigint, lease double precision)
RETURNS TABLE (id uuid, caller text, routing_key text, headers text, body bytea, generation integer, in_doubt boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off
    SET enable_hashjoin = off SET enable_mergejoin = off AS $$
BEGIN
    RETURN QUERY
    WITH due AS (
        SELECT o.id, o.caller, o.in_doubt, octet_length(o.body) AS bytes, coalesce(o.expires_at <= now(), false) AS expired
        FROM symbolon.outbox o WHERE o.finished_at IS NULL AND o.available_at <= now()
        ORDER BY o.available_at LIMIT most FOR UPDATE SKIP LOCKED
    ), sized AS (
        SELECT *, sum(d.bytes) OVER (ROWS UNBOUNDED PRECEDING) - d.bytes AS bytes_before FROM due d
    )
    UPDATE symbolon.outbox o SET
        generation = o.generation + 1,
        in_doubt = true,
        available_at = least(now() + make_interval(secs => lease), o.expires_at),
        finished_at = CASE WHEN s.expired THEN now() END,
        last_error = CASE WHEN s.expired THEN 'the reply expired' ELSE o.last_error END
    FROM sized s WHERE o.id = s.id AND o.caller = s.caller AND s.bytes_before < most_bytes
    RETURNING o.id, o.caller COLLATE "default", o.routing_key, o.headers::text, CASE WHEN NOT s.expired THEN o.body END, o.generation, s.in_doubt;
END $$;

-- Records attempts. Losing this in a crash only sends the rows again, so it waits for no disk.
CREATE FUNCTION symbolon.settle(ids uuid[], callers text[], generations integer[], errors text[], waits double precision[], doubts boolean[])
RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
    SET enable_hashjoin = off SET enable_mergejoin = off AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    UPDATE symbolon.outbox o SET
        finished_at = CASE WHEN s.error IS NULL THEN now() END,
        last_error = s.error,
        in_doubt = s.doubt,
        available_at = least(now() + make_interval(secs => s.wait), o.expires_at)
    FROM unnest(ids, callers, generations, errors, waits, doubts) s (id, caller, generation, error, wait, doubt)
    WHERE o.id = s.id AND o.caller = s.caller AND o.generation = s.generation;
END $$;
