-- Practice's copy of the catalog.
CREATE TABLE known_exercises (
    id       text COLLATE "C" PRIMARY KEY,
    revision bigint NOT NULL,
    retired  boolean NOT NULL
);
