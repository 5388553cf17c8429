-- Saves each aggregate that still has the version that was loaded, and returns the numbers of those members. One whose
-- version stays is only checked. A null in `presents` leaves the state alone.
--
-- A member is one chain of commands, and is numbered by its subscript in the arrays.
--
-- Rows are created first and then changed, each in order of their keys, so that two batches cannot deadlock. States are
-- read by their subscripts, since `unnest` would copy them.
CREATE OR REPLACE FUNCTION symbolon.save_aggregates(
    types text[], ids text[], loaded_versions bigint[], versions bigint[],
    presents boolean[], schemas integer[], states text[]
) RETURNS integer[]
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off SET lock_timeout = '1s' AS $$
DECLARE
    new_members integer[];
    changing_members integer[];
    checked_members integer[];
    winners integer[];
BEGIN
    FOR n IN 1 .. cardinality(ids) LOOP
        IF versions[n] = loaded_versions[n] THEN
            checked_members := checked_members || n;
        ELSIF loaded_versions[n] = 0 THEN
            new_members := new_members || n;
        ELSE
            changing_members := changing_members || n;
        END IF;
    END LOOP;

    IF new_members IS NOT NULL THEN
        WITH created AS (
            INSERT INTO symbolon.aggregates AS a (type, id, version, present, schema, state)
            SELECT types[n], ids[n], versions[n], presents[n], schemas[n], states[n]
            FROM (SELECT n FROM unnest(new_members) n ORDER BY types[n] COLLATE "C", ids[n] COLLATE "C") sorted
            ON CONFLICT DO NOTHING RETURNING a.type, a.id
        )
        -- IS TRUE makes this a look-up in a hash table, in place of a join.
        SELECT array_agg(n) INTO winners FROM unnest(new_members) n
        WHERE ((types[n], ids[n]) IN (SELECT c.type COLLATE "default", c.id COLLATE "default" FROM created c)) IS TRUE;
    END IF;

    IF changing_members IS NOT NULL THEN
        WITH changed AS (
            UPDATE symbolon.aggregates a SET
                version = versions[n],
                present = coalesce(presents[n], a.present),
                schema = CASE WHEN presents[n] IS NULL THEN a.schema ELSE schemas[n] END,
                state = CASE WHEN presents[n] IS NULL THEN a.state ELSE states[n] END
            FROM (SELECT n FROM unnest(changing_members) n ORDER BY types[n] COLLATE "C", ids[n] COLLATE "C") sorted,
                symbolon.find_aggregate(types[n], ids[n]) stored
            WHERE a.ctid = stored.address AND a.version = loaded_versions[n]
            RETURNING n
        )
        SELECT winners || array_agg(n) INTO winners FROM changed;
    END IF;

    IF checked_members IS NOT NULL THEN
        SELECT winners || array_agg(n) INTO winners FROM unnest(checked_members) n
        WHERE loaded_versions[n] = coalesce((SELECT a.version FROM symbolon.find_aggregate(types[n], ids[n]) a), 0);
    END IF;
    RETURN coalesce(winners, '{}');
END $$;
