-- Stores the messages whose members are among the winners. Timers go into the outbox. The others are leased to the caller
-- as one batch, whose number is returned, or 0 if there are none.
CREATE OR REPLACE FUNCTION symbolon.add_messages(
    winners integer[],
    members integer[], ids uuid[], causation_ids uuid[], are_events boolean[], routing_keys text[], streams text[],
    aggregate_ids text[], correlation_ids bytea[], all_headers text[], bodies bytea[], waits double precision[]
) RETURNS bigint
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s' AS $$
DECLARE
    due_now uuid[];
    timers integer[];
    new_batch bigint;
BEGIN
    FOR n IN 1 .. cardinality(members) LOOP
        CONTINUE WHEN members[n] <> ALL (winners);
        IF waits[n] IS NULL THEN
            due_now := due_now || ids[n];
        ELSE
            timers := timers || n;
        END IF;
    END LOOP;

    -- Ids are derived from a message's cause, and a message can outlast that cause's outcome or receipt. So one that
    -- exists is skipped, here and below.
    IF timers IS NOT NULL THEN
        INSERT INTO symbolon.outbox (id, routing_key, created_at, available_at)
        SELECT ids[n], routing_keys[n], due, due
        FROM unnest(timers) n, LATERAL (SELECT now() + make_interval(secs => waits[n]) AS due) timer
        WHERE NOT EXISTS (SELECT FROM symbolon.messages m WHERE m.id = ids[n] OFFSET 0);
    END IF;
    IF timers IS NOT NULL OR due_now IS NOT NULL THEN
        INSERT INTO symbolon.messages (
            id, causation_id, created_at, is_event, routing_key, stream, aggregate_id, correlation_id, headers, body
        )
        SELECT ids[n], causation_ids[n], now() + make_interval(secs => coalesce(waits[n], 0)), are_events[n],
               routing_keys[n], streams[n], aggregate_ids[n], correlation_ids[n], all_headers[n]::jsonb, bodies[n]
        FROM generate_subscripts(members, 1) n
        WHERE members[n] = ANY (winners) AND NOT EXISTS (SELECT FROM symbolon.messages m WHERE m.id = ids[n] OFFSET 0);
    END IF;
    IF due_now IS NOT NULL THEN
        INSERT INTO symbolon.unconfirmed (message_ids) VALUES (due_now) RETURNING batch INTO new_batch;
    END IF;
    RETURN coalesce(new_batch, 0);
END $$;
