-- Whether each receipt exists.
CREATE OR REPLACE FUNCTION symbolon.find_receipts(ids uuid[], subscriptions text[]) RETURNS SETOF boolean
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT r.id IS NOT NULL FROM unnest(ids, subscriptions) WITH ORDINALITY m (id, subscription, n)
    LEFT JOIN LATERAL (SELECT * FROM symbolon.receipts r WHERE r.id = m.id AND r.subscription = m.subscription LIMIT 1) r ON true
    ORDER BY m.n;
END $$;
