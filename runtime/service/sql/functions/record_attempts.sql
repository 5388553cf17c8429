-- Records attempts to publish. Each was made under the lease of its batch, or else under that of its row's generation.
-- If that lease has been taken over, the attempt changes nothing. An attempt with no error succeeded.
CREATE OR REPLACE FUNCTION symbolon.record_attempts(
    ids uuid[], batches bigint[], generations integer[], errors text[], waits double precision[], doubts boolean[]
) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    attempted record;
BEGIN
    FOR attempted IN
        SELECT a.batch, array_agg(a.id) AS ids, bool_or(a.error IS NOT NULL) AS has_failure
        FROM unnest(ids, batches, errors) a (id, batch, error) WHERE a.batch IS NOT NULL
        GROUP BY a.batch ORDER BY a.batch
    LOOP
        DELETE FROM symbolon.unconfirmed u WHERE u.batch = attempted.batch AND u.message_ids <@ attempted.ids;
        IF NOT FOUND THEN
            UPDATE symbolon.unconfirmed u
            SET message_ids = ARRAY(SELECT unnest(u.message_ids) EXCEPT SELECT unnest(attempted.ids))
            WHERE u.batch = attempted.batch;
        END IF;
        IF FOUND AND attempted.has_failure THEN
            INSERT INTO symbolon.outbox (id, routing_key, created_at, available_at, generation, in_doubt, last_error)
            SELECT m.id, m.routing_key, m.created_at, now() + make_interval(secs => a.wait), 1, a.doubt, a.error
            FROM unnest(ids, batches, errors, waits, doubts) a (id, batch, error, wait, doubt),
                LATERAL (SELECT * FROM symbolon.messages m WHERE m.id = a.id LIMIT 1) m
            WHERE a.batch = attempted.batch AND a.error IS NOT NULL
            ON CONFLICT DO NOTHING;
        END IF;
    END LOOP;

    IF array_position(batches, NULL) IS NOT NULL THEN
        WITH attempt AS (
            SELECT a.*, stored.ctid AS address
            FROM unnest(ids, batches, generations, errors, waits, doubts) a (id, batch, generation, error, wait, doubt),
                LATERAL (SELECT ctid FROM symbolon.outbox o WHERE o.id = a.id LIMIT 1) stored
            WHERE a.batch IS NULL
        ), published AS (
            DELETE FROM symbolon.outbox o USING attempt a
            WHERE o.ctid = a.address AND o.generation = a.generation AND a.error IS NULL
        )
        UPDATE symbolon.outbox o SET
            last_error = a.error,
            in_doubt = a.doubt,
            available_at = least(now() + make_interval(secs => a.wait), o.expires_at)
        FROM attempt a WHERE o.ctid = a.address AND o.generation = a.generation AND a.error IS NOT NULL;
    END IF;
    -- Losing all this in a crash only sends the rows again, so it waits for no disk.
    PERFORM set_config('synchronous_commit', 'off', true);
END $$;
