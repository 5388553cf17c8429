-- Every stream's row under each id, since only the reader knows which one it means. A removal's row is given too,
-- since an own table may have had increments after it.
CREATE OR REPLACE FUNCTION symbolon.read_copies(models text[], ids text[])
RETURNS TABLE (place bigint, stream text, revision bigint, schema integer, state text)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, c.stream COLLATE "default", c.revision, c.schema, c.state::text
    FROM unnest(models, ids) WITH ORDINALITY m (model, id, n), LATERAL (
        SELECT * FROM symbolon.copies c WHERE c.model = m.model AND c.id = m.id ORDER BY c.stream
    ) c;
END $$;
