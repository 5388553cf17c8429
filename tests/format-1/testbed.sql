SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA symbolon;
CREATE FUNCTION symbolon.claim(most integer, most_bytes bigint, lease double precision) RETURNS TABLE(id uuid, caller text, routing_key text, headers text, body bytea, generation integer, in_doubt boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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
CREATE FUNCTION symbolon.commit(types text[], ids text[], loaded_versions bigint[], bumps boolean[], presents boolean[], schemas integer[], states text[], callers text[], command_ids uuid[], fingerprints bytea[], requests bytea[], versions bigint[], answers bytea[], row_members bigint[], row_ids uuid[], row_callers text[], row_keys text[], row_headers text[], row_bodies bytea[], row_lives double precision[], row_intents bytea[], lease double precision, row_waits double precision[] DEFAULT NULL::double precision[]) RETURNS SETOF bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '1s'
    SET default_toast_compression TO 'lz4'
    AS $$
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
CREATE FUNCTION symbolon.consume(event_ids uuid[], subscriptions text[], models text[], ids text[], streams text[], epochs bigint[], revisions bigint[], indexes bigint[], presents boolean[], schemas integer[], states text[], row_members bigint[], row_ids uuid[], row_keys text[], row_headers text[], row_bodies bytea[], row_waits double precision[], lease double precision) RETURNS TABLE(place bigint, is_newest boolean)
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '1s'
    SET enable_nestloop TO 'off'
    SET default_toast_compression TO 'lz4'
    AS $$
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
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    SELECT r.id IS NOT NULL FROM unnest(ids, subscriptions) WITH ORDINALITY m (id, subscription, n)
    LEFT JOIN LATERAL (SELECT * FROM symbolon.receipts r WHERE r.id = m.id AND r.subscription = m.subscription LIMIT 1) r ON true
    ORDER BY m.n;
END $$;
CREATE FUNCTION symbolon.load(types text[], ids text[], callers text[], command_ids uuid[], request_ids uuid[]) RETURNS TABLE(member bigint, version bigint, schema integer, state text, address text, intent bytea, reply bytea, fingerprint bytea, request bytea, outcome_version bigint, answer bytea)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, a.version, a.schema, a.state::text, r.routing_key, r.intent, r.body,
           o.fingerprint, o.request, o.version, o.answer
    FROM unnest(types, ids, callers, command_ids, request_ids) WITH ORDINALITY m (type, id, caller, command_id, request_id, n)
    LEFT JOIN LATERAL (SELECT * FROM symbolon.aggregates a WHERE a.type = m.type AND a.id = m.id LIMIT 1) a ON true
    LEFT JOIN LATERAL (SELECT * FROM symbolon.outbox r WHERE r.id = m.request_id AND r.caller = m.caller LIMIT 1) r ON true
    LEFT JOIN LATERAL (SELECT * FROM symbolon.outcomes o WHERE o.command_id = m.command_id AND o.caller = m.caller OFFSET 0) o ON true;
END $$;
CREATE FUNCTION symbolon.mend(of_model text, of_stream text, ids text[], seen_epochs bigint[], seen_revisions bigint[], seen_indexes bigint[], epochs bigint[], revisions bigint[], indexes bigint[], presents boolean[], schemas integer[], states text[]) RETURNS SETOF text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '1s'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET default_toast_compression TO 'lz4'
    AS $$
BEGIN
    RETURN QUERY
    WITH mend AS MATERIALIZED (
        SELECT * FROM unnest(ids, seen_epochs, seen_revisions, seen_indexes, epochs, revisions, indexes, presents, schemas, states)
            m (id, seen_epoch, seen_revision, seen_index, epoch, revision, index, present, schema, state)
    ), added AS (
        INSERT INTO symbolon.copies AS c (model, id, stream, epoch, revision, index, present, schema, state)
        SELECT of_model, m.id, of_stream, m.epoch, m.revision, m.index, m.present, m.schema, m.state::jsonb
        FROM mend m WHERE m.seen_epoch IS NULL
        ON CONFLICT DO NOTHING RETURNING c.id
    ), changed AS (
        UPDATE symbolon.copies c SET
            epoch = m.epoch, revision = m.revision, index = m.index, event_at = NULL,
            present = coalesce(m.present, c.present),
            schema = CASE WHEN m.present IS NULL THEN c.schema ELSE m.schema END,
            state = CASE WHEN m.present IS NULL THEN c.state ELSE m.state::jsonb END
        FROM mend m, LATERAL (
            SELECT found.ctid FROM symbolon.copies found
            WHERE found.model = of_model AND found.id = m.id AND found.stream = of_stream LIMIT 1
        ) found
        WHERE m.seen_epoch IS NOT NULL AND c.ctid = found.ctid
            AND (c.epoch, c.revision, c.index) = (m.seen_epoch, m.seen_revision, m.seen_index)
        RETURNING c.id
    )
    SELECT a.id COLLATE "default" FROM added a UNION ALL SELECT c.id COLLATE "default" FROM changed c;
END $$;
CREATE FUNCTION symbolon.read_copies(models text[], ids text[]) RETURNS TABLE(place bigint, stream text, revision bigint, schema integer, state text)
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, c.stream COLLATE "default", c.revision, c.schema, c.state::text
    FROM unnest(models, ids) WITH ORDINALITY m (model, id, n), LATERAL (
        SELECT * FROM symbolon.copies c WHERE c.model = m.model AND c.id = m.id AND c.present ORDER BY c.stream LIMIT 1
    ) c;
END $$;
CREATE FUNCTION symbolon.settle(ids uuid[], callers text[], generations integer[], errors text[], waits double precision[], doubts boolean[]) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.counters (
    id text NOT NULL,
    total bigint NOT NULL,
    note text NOT NULL
);
CREATE TABLE symbolon.aggregates (
    type text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    version bigint NOT NULL,
    present boolean,
    schema integer,
    state jsonb
)
WITH (fillfactor='85');
CREATE TABLE symbolon.checkpoint_pages (
    checkpoint bigint NOT NULL,
    page integer NOT NULL,
    manifest bytea NOT NULL,
    items bytea NOT NULL
);
ALTER TABLE ONLY symbolon.checkpoint_pages ALTER COLUMN manifest SET STORAGE EXTERNAL;
ALTER TABLE ONLY symbolon.checkpoint_pages ALTER COLUMN items SET STORAGE EXTERNAL;
CREATE TABLE symbolon.checkpoints (
    number bigint NOT NULL,
    id uuid NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    consumer text NOT NULL,
    view text NOT NULL,
    summary bytea NOT NULL
);
ALTER TABLE symbolon.checkpoints ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME symbolon.checkpoints_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE symbolon.context_migrations (
    name text NOT NULL,
    checksum text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE symbolon.copies (
    epoch bigint NOT NULL,
    revision bigint NOT NULL,
    index bigint NOT NULL,
    event_at timestamp with time zone,
    schema integer,
    present boolean NOT NULL,
    model text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    stream text NOT NULL COLLATE pg_catalog."C",
    state jsonb
)
WITH (fillfactor='85');
CREATE TABLE symbolon.epoch (
    is_the_one boolean DEFAULT true NOT NULL,
    epoch bigint NOT NULL,
    CONSTRAINT epoch_is_the_one_check CHECK (is_the_one)
);
CREATE TABLE symbolon.follows (
    view text NOT NULL,
    model text NOT NULL,
    epoch bigint NOT NULL,
    generation bigint NOT NULL,
    progress jsonb NOT NULL,
    wanted jsonb
);
CREATE TABLE symbolon.outbox (
    id uuid NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    available_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone,
    finished_at timestamp with time zone,
    generation integer DEFAULT 1 NOT NULL,
    in_doubt boolean DEFAULT true NOT NULL,
    caller text NOT NULL COLLATE pg_catalog."C",
    routing_key text NOT NULL,
    headers jsonb,
    body bytea NOT NULL,
    intent bytea,
    last_error text
);
COMMENT ON COLUMN symbolon.outbox.created_at IS 'For a timer, when it falls due. Until then it is no backlog.';
CREATE TABLE symbolon.outcomes (
    command_id uuid NOT NULL,
    version bigint,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    caller text NOT NULL COLLATE pg_catalog."C",
    fingerprint bytea NOT NULL,
    request bytea NOT NULL,
    answer bytea NOT NULL
);
CREATE TABLE symbolon.receipts (
    id uuid NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    subscription text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE symbolon.runtime_migrations (
    name text NOT NULL,
    checksum text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
COPY public.counters (id, total, note) FROM stdin;
c	3	
\.
COPY symbolon.aggregates (type, id, version, present, schema, state) FROM stdin;
row	c	1	t	\N	\N
counter	public/é	1	t	3	{"note": "a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note a long note ", "total": 1}
counter	c	7	t	3	{"note": "", "total": 11}
\.
COPY symbolon.checkpoint_pages (checkpoint, page, manifest, items) FROM stdin;
1	0	\\x122a0a07636f756e746572221f0a097075626c69632fc3a910011a10fb8da7eb5b1b399e7321179dac9e9f65	\\x1a020801
1	1	\\x12050a03726f77	\\x
\.
COPY symbolon.checkpoints (number, id, expires_at, consumer, view, summary) FROM stdin;
1	00000000-0000-0000-0000-000000000001	2027-01-08 15:40:17.431108+00	testbed_peer	totals	\\x0a1308d1ea83da061002180122077075626c69632f
\.
COPY symbolon.context_migrations (name, checksum, applied_at) FROM stdin;
0001_counters.sql	8b57ebf263ee0d6c98eb8c96821d64e3c273b218689b10391197df11bd3173df	2027-01-08 14:40:16.827396+00
\.
COPY symbolon.copies (epoch, revision, index, event_at, schema, present, model, id, stream, state) FROM stdin;
\.
COPY symbolon.epoch (is_the_one, epoch) FROM stdin;
t	1799419217
\.
COPY symbolon.follows (view, model, epoch, generation, progress, wanted) FROM stdin;
\.
COPY symbolon.outbox (id, created_at, available_at, expires_at, finished_at, generation, in_doubt, caller, routing_key, headers, body, intent, last_error) FROM stdin;
0000abc0-0000-0000-0000-000000000001	2027-01-08 14:40:17.212658+00	2027-01-08 14:40:17.220344+00	2027-01-08 14:41:22.196325+00	2027-01-08 14:40:17.220344+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d303030303030303030303031100162020805	\\x000000000000000000000000000000005ffaaf072fe4ad6ec76f62291fc55c559fb9d223021739797a567e44cd3d39ed	\N
01a2f5be-453b-7213-8398-0fa33b2d67c1	2027-01-08 14:40:17.212658+00	2027-01-08 14:40:17.223403+00	\N	2027-01-08 14:40:17.223403+00	1	f		testbed.event.bumped	\N	\\x0a740a2430316132663562652d343533622d373231332d383339382d306661333362326436376331120b08d1ea83da0610a2e4fc641a07636f756e74657222016328013a05636c69636b422430303030616263302d303030302d303030302d303030302d30303030303030303030303150d1ea83da0652020805	\N	\N
0000abc0-0000-0000-0000-000000000002	2027-01-08 14:40:17.225686+00	2027-01-08 14:40:17.232678+00	2027-01-08 14:41:22.196019+00	2027-01-08 14:40:17.232678+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d303030303030303030303032100162020805	\\x000000000000000000000000000000005ffaaf072fe4ad6ec76f62291fc55c559fb9d223021739797a567e44cd3d39ed	\N
0000abc0-0000-0000-0000-000000000004	2027-01-08 14:40:17.240125+00	2027-01-08 14:40:17.24179+00	2027-01-08 14:41:22.195784+00	2027-01-08 14:40:17.24179+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a260a2430303030616263302d303030302d303030302d303030302d3030303030303030303030341217080612134f424a454354494f4e5f41534b45445f464f52	\\x000000000000000000000000000000015ffaaf072fe4ad6ec76f62291fc55c55b636359ec72b0a03b4599305af8b56bb	\N
0000abc0-0000-0000-0000-000000000005	2027-01-08 14:40:17.245891+00	2027-01-08 14:40:17.247155+00	2027-01-08 14:41:22.195867+00	2027-01-08 14:40:17.247155+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a260a2430303030616263302d303030302d303030302d303030302d303030303030303030303035123408041a307468652061676772656761746520646f6573206e6f742068617665207468652065787065637465642076657273696f6e	\\x00000000000000000000000000000002dbcdd76f9e01b625486ae7659950d7a7fb8da7eb5b1b399e7321179dac9e9f65	\N
0000abc0-0000-0000-0000-000000000006	2027-01-08 14:40:17.248906+00	2027-01-08 14:40:17.250251+00	2027-01-08 14:41:22.195849+00	2027-01-08 14:40:17.250251+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d303030303030303030303036100262020806	\\x00000000000000000000000000000002b6fcc7d8112ac1e300e91e92c5f411b6fb8da7eb5b1b399e7321179dac9e9f65	\N
01a2f5be-4560-7196-8d8d-5544bfdf4e13	2027-01-08 14:40:17.248906+00	2027-01-08 14:40:17.251535+00	\N	2027-01-08 14:40:17.251535+00	1	f		testbed.event.bumped	\N	\\x0a93010a2430316132663562652d343536302d373139362d386438642d353534346266646634653133120b08d1ea83da0610ee9dcf761a07636f756e74657222016328023a2430303030616263302d303030302d303030302d303030302d303030303030303030303036422430303030616263302d303030302d303030302d303030302d30303030303030303030303650d1ea83da0652020806	\N	\N
0000abc0-0000-0000-0000-000000000007	2027-01-08 14:40:17.25414+00	2027-01-08 14:40:17.256116+00	2027-01-08 14:41:22.195948+00	2027-01-08 14:40:17.256116+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d303030303030303030303037100362020807	\\x000000000000000000000000000000035ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\N
01a2f5be-4565-779b-898c-05c4bae4bfd9	2027-01-08 14:40:17.25414+00	2027-01-08 14:40:17.256659+00	\N	2027-01-08 14:40:17.256659+00	1	f		testbed.event.bumped	\N	\\x0a93010a2430316132663562652d343536352d373739622d383938632d303563346261653462666439120b08d1ea83da061092c489791a07636f756e74657222016328033a2430303030616263302d303030302d303030302d303030302d303030303030303030303037422430303030616263302d303030302d303030302d303030302d30303030303030303030303750d1ea83da0652020807	\N	\N
0000abc0-0000-0000-0000-000000000008	2027-01-08 14:40:17.260999+00	2027-01-08 14:40:17.270365+00	2027-01-08 14:41:22.195795+00	2027-01-08 14:40:17.270365+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d30303030303030303030303810016a020803	\\x000000000000000000000000000000048c4405d04fb03456b972875841dd7c9982f404d346aa47820126a27a3c9d7beb	\N
01a2f5be-456c-7342-b329-a8d3e3870833	2027-01-08 14:40:17.260999+00	2027-01-08 14:40:17.275079+00	\N	2027-01-08 14:40:17.275079+00	1	f		testbed.event.bumped	\N	\\x0a8f010a2430316132663562652d343536632d373334322d623332392d613864336533383730383333120b08d1ea83da0610a79fb67c1a03726f7722016328013a2430303030616263302d303030302d303030302d303030302d303030303030303030303038422430303030616263302d303030302d303030302d303030302d30303030303030303030303850d1ea83da0652020803	\N	\N
0000abc0-0000-0000-0000-000000000009	2027-01-08 14:40:17.277017+00	2027-01-08 14:40:17.288793+00	2027-01-08 14:41:22.195828+00	2027-01-08 14:40:17.288793+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030414243302d303030302d303030302d303030302d303030303030303030303039100462020808	\\x000000000000000000000000000000055ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\N
01a2f5be-457c-7048-a4d8-d4b49a26e23b	2027-01-08 14:40:17.277017+00	2027-01-08 14:40:17.288793+00	\N	2027-01-08 14:40:17.288793+00	1	f		testbed.event.bumped	\N	\\x0a94010a2430316132663562652d343537632d373034382d613464382d643462343961323665323362120c08d1ea83da0610ce958684011a07636f756e74657222016328043a2430303030414243302d303030302d303030302d303030302d303030303030303030303039422430303030616263302d303030302d303030302d303030302d30303030303030303030303950d1ea83da0652020808	\N	\N
0000abc0-0000-0000-0000-00000000000a	2027-01-08 14:40:17.291469+00	2027-01-08 14:40:17.294423+00	2027-01-08 14:41:22.195889+00	2027-01-08 14:40:17.294423+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d303030303030303030303061100162020801	\\xffffffffffffffffffffffffffffffffd873f1f7ff58c1c5cbce25ab429c943781f4261c8b6b4debea78068ee2b0b2b9	\N
01a2f5be-458b-723a-93c1-56cc24d9057f	2027-01-08 14:40:17.291469+00	2027-01-08 14:40:17.296182+00	\N	2027-01-08 14:40:17.296182+00	1	f		testbed.event.bumped	\N	\\x0a9c010a2430316132663562652d343538622d373233612d393363312d353663633234643930353766120c08d1ea83da0610def9f48a011a07636f756e74657222097075626c69632fc3a928013a2430303030616263302d303030302d303030302d303030302d303030303030303030303061422430303030616263302d303030302d303030302d303030302d30303030303030303030306150d1ea83da0652020801	\N	\N
01a2f5be-4596-74ad-b0e1-c89bba2ab927	2027-01-08 14:40:17.302704+00	2027-01-08 14:40:17.3059+00	\N	2027-01-08 14:40:17.3059+00	1	f		testbed.event.bumped	\N	\\x0a94010a2430316132663562652d343539362d373461642d623065312d633839626261326162393237120c08d1ea83da0610aaada690011a07636f756e74657222016328053a2430303030616263302d303030302d303030302d303030302d303030303030303030303062422430303030616263302d303030302d303030302d303030302d30303030303030303030306250d1ea83da0652020809	\N	\N
0000abc0-0000-0000-0000-00000000000c	2027-01-08 14:40:17.313018+00	2027-01-08 14:40:18.319773+00	2027-01-08 14:41:22.306371+00	\N	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000002	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d30303030303030303030306310066202080a	\\x000000000000000000000000000000075ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	no queue is bound for it
01a2f5be-459d-7361-8142-101c8add1888	2027-01-08 14:40:17.313018+00	2027-01-08 14:40:17.323264+00	\N	2027-01-08 14:40:17.323264+00	1	f		testbed.event.bumped	\N	\\x0a94010a2430316132663562652d343539642d373336312d383134322d313031633861646431383838120c08d1ea83da0610c3c1d793011a07636f756e74657222016328063a2430303030616263302d303030302d303030302d303030302d303030303030303030303063422430303030616263302d303030302d303030302d303030302d30303030303030303030306350d1ea83da065202080a	\N	\N
01a2f5be-46b2-70bd-ba65-f1a57a35f01d	2027-01-08 14:40:17.587055+00	2027-01-08 14:40:18.589657+00	\N	\N	1	f		testbed.event.bumped	\N	\\x0a94010a2430316132663562652d343662322d373062642d626136352d663161353761333566303164120c08d1ea83da0610f7f9f097021a07636f756e74657222016328073a2430303030616263302d303030302d303030302d303030302d303030303030303030303064422430303030616263302d303030302d303030302d303030302d30303030303030303030306450d1ea83da065202080b	\N	no queue is bound for it
0000abc0-0000-0000-0000-00000000000d	2027-01-08 14:40:17.587055+00	2027-01-08 14:40:17.589657+00	2027-01-08 14:41:22.584996+00	2027-01-08 14:40:17.589657+00	1	f	testbed_peer	reply.testbed_peer.testbed.00000000-0000-4000-8000-000000000001	\N	\\x0a280a2430303030616263302d303030302d303030302d303030302d30303030303030303030306410076202080b	\\x000000000000000000000000000000085ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\N
\.
COPY symbolon.outcomes (command_id, version, created_at, caller, fingerprint, request, answer) FROM stdin;
00000000-0000-0000-0000-000000000000	1	2027-01-08 14:40:17.212658+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c559fb9d223021739797a567e44cd3d39ed	\\x0805	\\x0805
00000000-0000-0000-0000-000000000001	\N	2027-01-08 14:40:17.240125+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c55b636359ec72b0a03b4599305af8b56bb	\\x08011807	\\x080612134f424a454354494f4e5f41534b45445f464f52
00000000-0000-0000-0000-000000000002	\N	2027-01-08 14:40:17.245891+00	testbed_peer	\\xdbcdd76f9e01b625486ae7659950d7a7fb8da7eb5b1b399e7321179dac9e9f65	\\x0801	\\x08041a307468652061676772656761746520646f6573206e6f742068617665207468652065787065637465642076657273696f6e
00000000-0000-0000-0000-000000000002	2	2027-01-08 14:40:17.248906+00	testbed_peer	\\xb6fcc7d8112ac1e300e91e92c5f411b6fb8da7eb5b1b399e7321179dac9e9f65	\\x0801	\\x0806
00000000-0000-0000-0000-000000000003	3	2027-01-08 14:40:17.25414+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\\x08017801	\\x0807
00000000-0000-0000-0000-000000000004	1	2027-01-08 14:40:17.260999+00	testbed_peer	\\x8c4405d04fb03456b972875841dd7c9982f404d346aa47820126a27a3c9d7beb	\\x0a020803	\\x0803
00000000-0000-0000-0000-000000000005	4	2027-01-08 14:40:17.277017+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\\x0801	\\x0808
ffffffff-ffff-ffff-ffff-ffffffffffff	1	2027-01-08 14:40:17.291469+00	testbed_peer	\\xd873f1f7ff58c1c5cbce25ab429c943781f4261c8b6b4debea78068ee2b0b2b9	\\x080112901c61206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f74652061206c6f6e67206e6f746520	\\x0801
00000000-0000-0000-0000-000000000006	5	2027-01-08 14:40:17.302704+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\\x0801	\\x0809
00000000-0000-0000-0000-000000000007	6	2027-01-08 14:40:17.313018+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\\x0801	\\x080a
00000000-0000-0000-0000-000000000008	7	2027-01-08 14:40:17.587055+00	testbed_peer	\\x5ffaaf072fe4ad6ec76f62291fc55c55fb8da7eb5b1b399e7321179dac9e9f65	\\x0801	\\x080b
\.
COPY symbolon.receipts (id, created_at, subscription) FROM stdin;
\.
COPY symbolon.runtime_migrations (name, checksum, applied_at) FROM stdin;
0001_commands.sql	132a8f52a72a8f06f3353c8a8e4561ce737e0ab85ec2582c6e8b5ed0ac476abc	2027-01-08 14:40:16.783028+00
0002_events.sql	3f29d95b71061e2e8ec4bbd88180ce572e6d97fe4364ba591dba91c9f0817038	2027-01-08 14:40:16.799948+00
0003_checkpoints.sql	17f9144669bd3057a734190dafdc160f4b3f42cfa913fe411b96c173cbc34a9e	2027-01-08 14:40:16.815584+00
0004_compression.sql	7be85a5cfada71548544c975d1bdaf83b77ddb7c39f8b20d7560bbdd62f5e3c4	2027-01-08 14:40:16.825016+00
\.
SELECT pg_catalog.setval('symbolon.checkpoints_number_seq', 1, true);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (id);
ALTER TABLE ONLY symbolon.aggregates
    ADD CONSTRAINT aggregates_pkey PRIMARY KEY (type, id);
ALTER TABLE ONLY symbolon.checkpoint_pages
    ADD CONSTRAINT checkpoint_pages_pkey PRIMARY KEY (checkpoint, page);
ALTER TABLE ONLY symbolon.checkpoints
    ADD CONSTRAINT checkpoints_id_consumer_view_key UNIQUE (id, consumer, view);
ALTER TABLE ONLY symbolon.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (number);
ALTER TABLE ONLY symbolon.context_migrations
    ADD CONSTRAINT context_migrations_pkey PRIMARY KEY (name);
ALTER TABLE ONLY symbolon.copies
    ADD CONSTRAINT copies_pkey PRIMARY KEY (model, id, stream);
ALTER TABLE ONLY symbolon.epoch
    ADD CONSTRAINT epoch_pkey PRIMARY KEY (is_the_one);
ALTER TABLE ONLY symbolon.follows
    ADD CONSTRAINT follows_pkey PRIMARY KEY (view);
ALTER TABLE ONLY symbolon.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id, caller);
ALTER TABLE ONLY symbolon.outcomes
    ADD CONSTRAINT outcomes_pkey PRIMARY KEY (command_id, caller, fingerprint);
ALTER TABLE ONLY symbolon.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (id, subscription);
ALTER TABLE ONLY symbolon.runtime_migrations
    ADD CONSTRAINT runtime_migrations_pkey PRIMARY KEY (name);
CREATE INDEX outbox_finished ON symbolon.outbox USING btree (finished_at) WHERE (finished_at IS NOT NULL);
CREATE INDEX outbox_pending ON symbolon.outbox USING btree (available_at) WHERE (finished_at IS NULL);
CREATE INDEX outcomes_by_age ON symbolon.outcomes USING btree (created_at);
CREATE UNIQUE INDEX outcomes_one_success ON symbolon.outcomes USING btree (command_id, caller) WHERE (version IS NOT NULL);
CREATE INDEX receipts_by_age ON symbolon.receipts USING btree (created_at);
ALTER TABLE ONLY symbolon.checkpoint_pages
    ADD CONSTRAINT checkpoint_pages_checkpoint_fkey FOREIGN KEY (checkpoint) REFERENCES symbolon.checkpoints(number) ON DELETE CASCADE;
