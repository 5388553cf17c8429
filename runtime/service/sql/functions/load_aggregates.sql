-- Gives each member a row for each outcome of its command, or one row with none. A member may name an aggregate, a
-- command, or both.
CREATE OR REPLACE FUNCTION symbolon.load_aggregates(
    types text[], ids text[], lock_keys bigint[], callers text[], command_ids uuid[], request_ids uuid[]
) RETURNS TABLE (
    member bigint, version bigint, schema integer, state text, is_locked boolean,
    reply_queue uuid, replied_command_id uuid, replied_fingerprint bytea,
    place integer, fingerprint bytea, payload bytea, outcome_version bigint, answer bytea
)
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off
SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT m.n, a.version, a.schema, a.state, NOT pg_try_advisory_xact_lock_shared(m.lock_key),
           r.reply_queue, r.command_id, r.fingerprint,
           o.place, o.fingerprint, o.payload, o.version, o.answer
    FROM unnest(types, ids, lock_keys, callers, command_ids, request_ids)
        WITH ORDINALITY m (type, id, lock_key, caller, command_id, request_id, n)
    LEFT JOIN symbolon.find_aggregate(m.type, m.id) a ON true
    LEFT JOIN LATERAL (
        SELECT * FROM symbolon.outcomes r
        WHERE r.request_id = m.request_id AND r.caller = m.caller AND r.reply_queue IS NOT NULL LIMIT 1
    ) r ON true
    LEFT JOIN LATERAL (
        SELECT * FROM symbolon.outcomes o
        WHERE o.command_id = m.command_id AND o.caller = m.caller AND o.place IS NOT NULL OFFSET 0
    ) o ON true;
END $$;
