-- One aggregate's row. The planner puts this query in place of each call.
--
-- While a transaction stays open anywhere, the index keeps an entry for each earlier version of a row, oldest first. A
-- range, unlike an equality, can be read backwards, and that finds the current version without a look at the others.
CREATE OR REPLACE FUNCTION symbolon.find_aggregate(of_type text, with_id text)
RETURNS TABLE (address tid, version bigint, schema integer, state text)
LANGUAGE sql STABLE AS $$
    SELECT a.ctid, a.version, a.schema, a.state FROM symbolon.aggregates a
    WHERE a.type = of_type AND a.id >= with_id AND a.id <= with_id ORDER BY a.id DESC LIMIT 1
$$;
