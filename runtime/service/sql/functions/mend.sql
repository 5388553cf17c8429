-- Writes each guard that is still as its caller saw it, and returns those ids. A null `seen` is for
-- one that did not exist. A null `present` leaves the state alone.
CREATE OR REPLACE FUNCTION symbolon.mend(
    of_model text, of_stream text, ids text[], seen_epochs bigint[], seen_revisions bigint[], seen_indexes bigint[],
    epochs bigint[], revisions bigint[], indexes bigint[], presents boolean[], schemas integer[], states text[]
) RETURNS SETOF text
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s'
SET enable_hashjoin = off SET enable_mergejoin = off AS $$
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
