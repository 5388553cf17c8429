-- Aggregates, the history of commands and messages, and what has yet to be published.
--
-- History is written once, and is deleted by its age. What is pending has small tables of its own, so finding it never
-- depends on the history's size or on its vacuum. Columns of a fixed width come first, since that wastes no padding.

-- One row. An operator raises the epoch after restoring the database from a backup.
CREATE TABLE symbolon.epoch (
    is_the_one boolean PRIMARY KEY DEFAULT true CHECK (is_the_one),
    epoch      bigint NOT NULL,
    -- Ids that a handler makes are derived from this, so that a retry repeats them and no caller can guess them.
    secret     uuid NOT NULL DEFAULT gen_random_uuid()
);
INSERT INTO symbolon.epoch (epoch) VALUES (0);

-- Every aggregate's version, and the state of those that are documents. A row is never deleted.
CREATE TABLE symbolon.aggregates (
    type    text COLLATE "C" NOT NULL,
    id      text COLLATE "C" NOT NULL,
    version bigint NOT NULL,
    -- False once it is removed, and null if it has only ever recorded facts.
    present boolean,
    schema  integer,
    -- JSON. It is kept as text, so that loading gives back just what was saved, and the server parses nothing.
    state   text,
    PRIMARY KEY (type, id)
) WITH (fillfactor = 70);
-- The spare room keeps most new versions of a row in its page, also while an open transaction keeps the old ones.
ALTER TABLE symbolon.copies SET (fillfactor = 70);

-- One row for each request that was given a stored answer. Its reply is made again from this row.
CREATE TABLE symbolon.outcomes (
    command_id     uuid NOT NULL,
    request_id     uuid NOT NULL,
    -- The UUID at the end of the reply address. Null for a one-way command.
    reply_queue    uuid,
    created_at     timestamptz NOT NULL DEFAULT now(),
    -- The aggregate's version after a success, and null for a rejection.
    version        bigint,
    -- Counts the outcomes of one command id from 0. Null for a repeat, which was given the outcome of an earlier row
    -- with the same command id and fingerprint.
    place          integer,
    caller         text COLLATE "C" NOT NULL,
    -- These three are null where format 1 did not record them.
    kind           text COLLATE "C",
    stream         text COLLATE "C",
    aggregate_id   text COLLATE "C",
    -- These two are UTF-8, but may hold U+0000. The correlation id is null if it is the id of a request with a reply.
    actor_id       bytea,
    correlation_id bytea,
    fingerprint    bytea NOT NULL,
    -- Kept only if it differed from its canonical form, as it does with fields that the contract does not know yet.
    payload        bytea,
    -- Null for a repeat.
    answer         bytea
);
-- The two unique indexes are what makes a command apply once.
CREATE UNIQUE INDEX outcomes_by_command ON symbolon.outcomes (command_id, caller, place);
CREATE UNIQUE INDEX outcomes_by_request ON symbolon.outcomes (request_id, caller) WHERE reply_queue IS NOT NULL;
CREATE INDEX outcomes_by_aggregate ON symbolon.outcomes (aggregate_id);
CREATE INDEX outcomes_by_correlation ON symbolon.outcomes (correlation_id) WHERE correlation_id IS NOT NULL;
CREATE INDEX outcomes_by_age ON symbolon.outcomes (created_at);

-- Every event, command and update that a handler has staged.
CREATE TABLE symbolon.messages (
    id             uuid PRIMARY KEY,
    -- The request or the event that its handler was given. It, the stream and the aggregate are null where format 1
    -- did not record them.
    causation_id   uuid,
    -- For a timer, when it falls due.
    created_at     timestamptz NOT NULL,
    is_event       boolean NOT NULL,
    routing_key    text COLLATE "C" NOT NULL,
    stream         text COLLATE "C",
    aggregate_id   text COLLATE "C",
    -- Null if it is the causation id, as it is by default. Such a message is found through its cause's aggregate.
    correlation_id bytea,
    headers        jsonb,
    -- An event's envelope may lack the fields of its metadata that have a column here.
    body           bytea NOT NULL
);
CREATE INDEX messages_by_aggregate ON symbolon.messages (aggregate_id);
CREATE INDEX messages_by_correlation ON symbolon.messages (correlation_id) WHERE correlation_id IS NOT NULL;
-- Events are apart from the rest, so that either can expire without a look at the other.
CREATE INDEX messages_by_age ON symbolon.messages (is_event, created_at);

-- The messages of one transaction, while the replica that committed them sends them from memory. Most messages are
-- never pending anywhere else, so they cost one short-lived row for each batch.
CREATE TABLE symbolon.unconfirmed (
    batch       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at  timestamptz NOT NULL DEFAULT now(),
    message_ids uuid[] NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, vacuum_truncate = false);

-- All else that is to be published: timers, retries, and what has failed or has lost its replica. A row is deleted once
-- it has been published.
CREATE TABLE symbolon.outbox (
    id           uuid PRIMARY KEY,
    -- For a timer or a retry, when it falls due. Until then it is no backlog.
    created_at   timestamptz NOT NULL,
    -- When its lease or its back-off ends.
    available_at timestamptz NOT NULL,
    -- Set for a reply, and for a checkpoint's marker.
    expires_at   timestamptz,
    -- How often it has been leased.
    generation   integer NOT NULL DEFAULT 0,
    -- Whether an attempt may have arrived.
    in_doubt     boolean NOT NULL DEFAULT false,
    routing_key  text COLLATE "C" NOT NULL,
    last_error   text,
    -- Both are null if `messages` has them.
    headers      jsonb,
    body         bytea
) WITH (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 1000);
CREATE INDEX outbox_by_time ON symbolon.outbox (available_at);

-- All that has yet to be published, for people and tools.
CREATE VIEW symbolon.pending AS
SELECT id, created_at, available_at, generation, routing_key, last_error, headers FROM symbolon.outbox
UNION ALL
SELECT m.id, u.created_at, u.created_at, 1, m.routing_key, NULL, NULL
FROM symbolon.unconfirmed u, unnest(u.message_ids) sent (id),
    LATERAL (SELECT * FROM symbolon.messages m WHERE m.id = sent.id LIMIT 1) m;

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

-- PostgreSQL's default compression would be two fifths of its work on a large command.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
        ALTER TABLE symbolon.aggregates ALTER state SET COMPRESSION lz4;
        ALTER TABLE symbolon.outcomes ALTER payload SET COMPRESSION lz4, ALTER answer SET COMPRESSION lz4;
        ALTER TABLE symbolon.messages ALTER body SET COMPRESSION lz4;
        ALTER TABLE symbolon.outbox ALTER body SET COMPRESSION lz4;
        ALTER TABLE symbolon.copies ALTER state SET COMPRESSION lz4;
    END IF;
END $$;
