-- What subscriptions and checkpoints keep. These tables are the same in stored formats 1 and 2.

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

CREATE TABLE symbolon.checkpoints (
    number     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         uuid NOT NULL,
    expires_at timestamptz NOT NULL,
    consumer   text NOT NULL,
    view       text NOT NULL,
    -- A symbolon.v1.Checkpoint.
    summary    bytea NOT NULL,
    UNIQUE (id, consumer, view)
);

-- A page never changes. Each column is a symbolon.v1.CheckpointResponse, and is not worth compressing.
CREATE TABLE symbolon.checkpoint_pages (
    checkpoint bigint NOT NULL REFERENCES symbolon.checkpoints ON DELETE CASCADE,
    page       integer NOT NULL,
    manifest   bytea NOT NULL,
    items      bytea NOT NULL,
    PRIMARY KEY (checkpoint, page)
);
ALTER TABLE symbolon.checkpoint_pages ALTER manifest SET STORAGE EXTERNAL, ALTER items SET STORAGE EXTERNAL;
