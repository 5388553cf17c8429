CREATE TABLE totals (stream text COLLATE "C", id text COLLATE "C", total bigint NOT NULL, PRIMARY KEY (stream, id));
CREATE TABLE tallies (id text PRIMARY KEY, count bigint NOT NULL);
