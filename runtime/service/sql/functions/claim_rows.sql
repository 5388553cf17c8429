-- Leases due rows, up to a count and a size. A row that has expired ends here, and is returned without a body. So does
-- one whose message has been deleted.
CREATE OR REPLACE FUNCTION symbolon.claim_rows(most integer, most_bytes bigint, lease interval)
RETURNS TABLE (
    generation integer, in_doubt boolean, id uuid, routing_key text, headers jsonb, body bytea,
    is_event boolean, causation_id uuid, stream text, aggregate_id text, correlation_id bytea
)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off AS $$
DECLARE
    lapsed bigint[];
BEGIN
    -- What a replica has not confirmed within its lease becomes a row like any other.
    lapsed := ARRAY(
        SELECT u.batch FROM symbolon.unconfirmed u WHERE u.created_at <= now() - lease
        ORDER BY u.batch LIMIT 64 FOR UPDATE SKIP LOCKED
    );
    IF cardinality(lapsed) > 0 THEN
        WITH taken AS (DELETE FROM symbolon.unconfirmed u WHERE u.batch = ANY (lapsed) RETURNING u.message_ids)
        INSERT INTO symbolon.outbox (id, routing_key, created_at, available_at, generation, in_doubt)
        SELECT m.id, m.routing_key, m.created_at, now(), 1, true
        FROM taken, unnest(taken.message_ids) sent (id),
            LATERAL (SELECT * FROM symbolon.messages m WHERE m.id = sent.id LIMIT 1) m
        ON CONFLICT DO NOTHING;
    END IF;

    RETURN QUERY
    WITH due AS (
        SELECT o.* FROM symbolon.outbox o WHERE o.available_at <= now()
        ORDER BY o.available_at LIMIT most FOR UPDATE SKIP LOCKED
    ), filled AS (
        SELECT d.generation, d.in_doubt, d.id, d.routing_key, coalesce(d.headers, m.headers) AS headers,
               CASE WHEN (d.expires_at <= now()) IS NOT TRUE THEN coalesce(d.body, m.body) END AS body,
               m.is_event, m.causation_id, m.stream, m.aggregate_id, m.correlation_id
        FROM due d LEFT JOIN LATERAL (SELECT * FROM symbolon.messages m WHERE m.id = d.id LIMIT 1) m ON true
    ), chosen AS (
        SELECT * FROM (
            SELECT f.*, sum(octet_length(f.body)) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before
            FROM filled f
        ) sized WHERE coalesce(bytes_before, 0) < most_bytes
    ), ended AS (
        DELETE FROM symbolon.outbox o WHERE o.id = ANY (ARRAY(SELECT c.id FROM chosen c WHERE c.body IS NULL))
    ), leased AS (
        UPDATE symbolon.outbox o
        SET generation = o.generation + 1, in_doubt = true, available_at = least(now() + lease, o.expires_at)
        WHERE o.id = ANY (ARRAY(SELECT c.id FROM chosen c WHERE c.body IS NOT NULL))
    )
    SELECT c.generation + 1, c.in_doubt, c.id, c.routing_key COLLATE "default", c.headers, c.body, c.is_event IS TRUE,
           c.causation_id, c.stream COLLATE "default", c.aggregate_id COLLATE "default", c.correlation_id
    FROM chosen c;
END $$;
