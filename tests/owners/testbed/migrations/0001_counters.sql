CREATE TABLE counters (id text PRIMARY KEY, total bigint NOT NULL, note text NOT NULL);
