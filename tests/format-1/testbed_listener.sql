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
CREATE TABLE public.tallies (
    id text NOT NULL,
    count bigint NOT NULL
);
CREATE TABLE public.totals (
    stream text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    total bigint NOT NULL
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
COPY public.tallies (id, count) FROM stdin;
public/é	1
c	7
\.
COPY public.totals (stream, id, total) FROM stdin;
testbed.row	c	3
testbed.counter	public/é	1
testbed.counter	c	10
\.
COPY symbolon.aggregates (type, id, version, present, schema, state) FROM stdin;
\.
COPY symbolon.checkpoint_pages (checkpoint, page, manifest, items) FROM stdin;
\.
COPY symbolon.checkpoints (number, id, expires_at, consumer, view, summary) FROM stdin;
\.
COPY symbolon.context_migrations (name, checksum, applied_at) FROM stdin;
0001_totals.sql	d043c6197b195de3d9a4566c76d57bd1036133e249487d6d716863c4a6152259	2027-01-08 14:40:16.936209+00
\.
COPY symbolon.copies (epoch, revision, index, event_at, schema, present, model, id, stream, state) FROM stdin;
1799419217	1	0	2027-01-08 14:40:17.275574+00	1	t	total	c	testbed.row	3
1799419217	1	0	2027-01-08 14:40:17.275574+00	\N	t	total_row	c	testbed.row	\N
1799419217	1	0	2027-01-08 14:40:17.294795+00	1	t	total	public/é	testbed.counter	1
1799419217	1	0	2027-01-08 14:40:17.294795+00	\N	t	total_row	public/é	testbed.counter	\N
1799419217	6	0	2027-01-08 14:40:17.320764+00	1	t	total	c	testbed.counter	10
1799419217	6	0	2027-01-08 14:40:17.320764+00	\N	t	total_row	c	testbed.counter	\N
\.
COPY symbolon.epoch (is_the_one, epoch) FROM stdin;
t	0
\.
COPY symbolon.follows (view, model, epoch, generation, progress, wanted) FROM stdin;
\.
COPY symbolon.outbox (id, created_at, available_at, expires_at, finished_at, generation, in_doubt, caller, routing_key, headers, body, intent, last_error) FROM stdin;
01a2f5be-4619-85e2-b4d9-5ed26058e354	2028-01-08 14:40:17.454216+00	2028-01-08 14:40:17.454216+00	\N	\N	0	f		testbed.command.bump	\N	\\x0a83010a2430316132663562652d343631392d383565322d623464392d356564323630353865333534322430316132663562652d343631392d383565322d623464392d3565643236303538653335343a0163520c08d1d188e90610c1e9c5d6015a2430316132663562652d343631392d373330312d626433382d30646362376330366631316352020801	\N	\N
01a2f5be-462d-888b-b4cd-b326b5c5af75	2027-01-08 14:40:19.460992+00	2027-01-08 14:40:19.460992+00	\N	\N	0	f		testbed.command.bump	\N	\\x0a83010a2430316132663562652d343632642d383838622d623463642d623332366235633561663735322430316132663562652d343632642d383838622d623463642d6233323662356335616637353a0163520c08d3ea83da0610b8cec2da015a2430316132663562652d343632642d373533642d626139302d65376263306361626633613952020801	\N	\N
\.
COPY symbolon.outcomes (command_id, version, created_at, caller, fingerprint, request, answer) FROM stdin;
\.
COPY symbolon.receipts (id, created_at, subscription) FROM stdin;
01a2f5be-453b-7213-8398-0fa33b2d67c1	2027-01-08 14:40:17.225072+00	as_document
01a2f5be-453b-7213-8398-0fa33b2d67c1	2027-01-08 14:40:17.225072+00	as_row
01a2f5be-453b-7213-8398-0fa33b2d67c1	2027-01-08 14:40:17.225072+00	tally
01a2f5be-4560-7196-8d8d-5544bfdf4e13	2027-01-08 14:40:17.252098+00	as_document
01a2f5be-4560-7196-8d8d-5544bfdf4e13	2027-01-08 14:40:17.252098+00	as_row
01a2f5be-4560-7196-8d8d-5544bfdf4e13	2027-01-08 14:40:17.252098+00	tally
01a2f5be-4565-779b-898c-05c4bae4bfd9	2027-01-08 14:40:17.256973+00	as_document
01a2f5be-4565-779b-898c-05c4bae4bfd9	2027-01-08 14:40:17.256973+00	as_row
01a2f5be-4565-779b-898c-05c4bae4bfd9	2027-01-08 14:40:17.256973+00	tally
01a2f5be-456c-7342-b329-a8d3e3870833	2027-01-08 14:40:17.275574+00	as_document
01a2f5be-456c-7342-b329-a8d3e3870833	2027-01-08 14:40:17.275574+00	as_row
01a2f5be-456c-7342-b329-a8d3e3870833	2027-01-08 14:40:17.275574+00	tally
01a2f5be-457c-7048-a4d8-d4b49a26e23b	2027-01-08 14:40:17.286972+00	as_document
01a2f5be-457c-7048-a4d8-d4b49a26e23b	2027-01-08 14:40:17.286972+00	as_row
01a2f5be-457c-7048-a4d8-d4b49a26e23b	2027-01-08 14:40:17.286972+00	tally
01a2f5be-458b-723a-93c1-56cc24d9057f	2027-01-08 14:40:17.294795+00	as_document
01a2f5be-458b-723a-93c1-56cc24d9057f	2027-01-08 14:40:17.294795+00	as_row
01a2f5be-458b-723a-93c1-56cc24d9057f	2027-01-08 14:40:17.294795+00	tally
01a2f5be-4596-74ad-b0e1-c89bba2ab927	2027-01-08 14:40:17.304947+00	as_document
01a2f5be-4596-74ad-b0e1-c89bba2ab927	2027-01-08 14:40:17.304947+00	as_row
01a2f5be-4596-74ad-b0e1-c89bba2ab927	2027-01-08 14:40:17.304947+00	tally
01a2f5be-459d-7361-8142-101c8add1888	2027-01-08 14:40:17.320764+00	as_document
01a2f5be-459d-7361-8142-101c8add1888	2027-01-08 14:40:17.320764+00	as_row
01a2f5be-459d-7361-8142-101c8add1888	2027-01-08 14:40:17.320764+00	tally
01a2f5be-4619-7301-bd38-0dcb7c06f11c	2027-01-08 14:40:17.454232+00	forward
01a2f5be-4619-7301-bd38-0dcb7c06f11c	2027-01-08 14:40:17.460999+00	first
01a2f5be-4619-7301-bd38-0dcb7c06f11c	2027-01-08 14:40:17.460999+00	second
01a2f5be-462d-753d-ba90-e7bc0cabf3a9	2027-01-08 14:40:17.460999+00	forward
01a2f5be-462d-753d-ba90-e7bc0cabf3a9	2027-01-08 14:40:17.466779+00	first
01a2f5be-462d-753d-ba90-e7bc0cabf3a9	2027-01-08 14:40:17.466779+00	second
\.
COPY symbolon.runtime_migrations (name, checksum, applied_at) FROM stdin;
0001_commands.sql	132a8f52a72a8f06f3353c8a8e4561ce737e0ab85ec2582c6e8b5ed0ac476abc	2027-01-08 14:40:16.898077+00
0002_events.sql	3f29d95b71061e2e8ec4bbd88180ce572e6d97fe4364ba591dba91c9f0817038	2027-01-08 14:40:16.913663+00
0003_checkpoints.sql	17f9144669bd3057a734190dafdc160f4b3f42cfa913fe411b96c173cbc34a9e	2027-01-08 14:40:16.924507+00
0004_compression.sql	7be85a5cfada71548544c975d1bdaf83b77ddb7c39f8b20d7560bbdd62f5e3c4	2027-01-08 14:40:16.933939+00
\.
SELECT pg_catalog.setval('symbolon.checkpoints_number_seq', 1, false);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.totals
    ADD CONSTRAINT totals_pkey PRIMARY KEY (stream, id);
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
