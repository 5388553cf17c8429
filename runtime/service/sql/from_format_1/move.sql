-- The second step of the conversion. Each call of `move_batch` copies some thousand rows into format 2.

-- The texts in an envelope's metadata, by their field numbers. Format 1 wrote the metadata first, and its numbers are
-- below 16, so each key is one byte.
CREATE OR REPLACE FUNCTION symbolon_format_1.metadata(body bytea) RETURNS bytea[]
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    envelope bytea := substring(body FOR 8192);
    fields bytea[] := array_fill(NULL::bytea, ARRAY[15]);
    metadata_end integer;
    at integer := 0;
    key integer;
    varint bigint;
    shift integer;
BEGIN
    WHILE metadata_end IS NULL OR at < metadata_end LOOP
        key := get_byte(envelope, at);
        varint := 0;
        shift := 0;
        LOOP
            at := at + 1;
            varint := varint | ((get_byte(envelope, at) & 127)::bigint << shift);
            shift := shift + 7;
            EXIT WHEN get_byte(envelope, at) < 128;
        END LOOP;
        at := at + 1;
        IF metadata_end IS NULL THEN
            metadata_end := at + varint;
        ELSIF key & 7 = 2 THEN
            fields[key >> 3] := substring(envelope FROM at + 1 FOR varint::integer);
            at := at + varint;
        END IF;
    END LOOP;
    RETURN fields;
END $$;

-- What a handler staged becomes history, and is pending too if it was. Any other row is kept only if it is pending.
-- Finished replies are read with their outcomes.
CREATE OR REPLACE FUNCTION symbolon_format_1.move_outbox(first_id uuid, last_id uuid) RETURNS bigint
LANGUAGE sql AS $$
    WITH old AS (
        SELECT o.*, CASE WHEN caller <> '' THEN 'reply' WHEN routing_key = 'realtime' THEN 'update'
                         ELSE split_part(routing_key, '.', 2) END AS sort
        FROM symbolon_format_1.outbox o WHERE id BETWEEN first_id AND last_id
    ), opened AS MATERIALIZED (
        SELECT *, CASE WHEN sort IN ('event', 'command') THEN symbolon_format_1.metadata(body) END AS fields
        FROM old WHERE sort IN ('event', 'command', 'update')
    ), named AS (
        -- A staged command does not say which aggregate staged it, so it is filed under the one that it is for.
        SELECT *, CASE sort WHEN 'event' THEN fields[3] END AS stream,
               fields[CASE sort WHEN 'event' THEN 4 ELSE 7 END] AS aggregate_id,
               fields[CASE sort WHEN 'event' THEN 7 ELSE 4 END] AS correlation_id,
               fields[CASE sort WHEN 'event' THEN 8 ELSE 11 END] AS causation_id
        FROM opened
    ), history AS (
        INSERT INTO symbolon.messages (
            id, causation_id, created_at, is_event, routing_key, stream, aggregate_id, correlation_id, headers, body
        )
        SELECT id, convert_from(causation_id, 'UTF8')::uuid, created_at, sort = 'event', routing_key,
               convert_from(stream, 'UTF8'), convert_from(aggregate_id, 'UTF8'), nullif(correlation_id, causation_id),
               headers, body
        FROM named
    ), pending AS (
        INSERT INTO symbolon.outbox (
            id, created_at, available_at, expires_at, generation, in_doubt, routing_key, last_error, headers, body
        )
        -- Two callers may have chosen one request id, so a reply's row gets an id of its own.
        SELECT CASE sort WHEN 'reply' THEN gen_random_uuid() ELSE id END,
               created_at, available_at, expires_at, generation, in_doubt, routing_key, last_error,
               CASE sort
                   WHEN 'reply' THEN coalesce(headers, '{}') || jsonb_build_object(
                       'type', split_part(routing_key, '.', 3) || '.reply',
                       'message_id', convert_from((symbolon_format_1.metadata(body))[1], 'UTF8')
                   )
                   WHEN 'marker' THEN headers
               END,
               CASE WHEN sort NOT IN ('event', 'command', 'update') THEN body END
        FROM old WHERE finished_at IS NULL
    )
    SELECT count(*) FROM old
$$;

-- An outcome and its first reply become one row, and each later reply a repeat. Format 1 did not record an outcome's
-- aggregate, so that is taken from an event of the same transaction, if there was one.
CREATE OR REPLACE FUNCTION symbolon_format_1.move_outcomes(first_id uuid, last_id uuid) RETURNS bigint
LANGUAGE sql AS $$
    WITH old AS (
        SELECT o.*, row_number() OVER (PARTITION BY command_id, caller ORDER BY created_at) - 1 AS place
        FROM symbolon_format_1.outcomes o WHERE command_id BETWEEN first_id AND last_id
    ), requests AS (
        SELECT old.*, coalesce(reply.id, old.command_id) AS request_id, right(reply.routing_key, 36)::uuid AS reply_queue,
               coalesce(reply.turn, 1) = 1 AS is_first, reply.created_at AS replied_at
        FROM old LEFT JOIN LATERAL (
            SELECT r.id, r.routing_key, r.created_at, row_number() OVER (ORDER BY r.created_at) AS turn
            FROM symbolon_format_1.outbox r
            WHERE r.intent = uuid_send(old.command_id) || old.fingerprint AND r.caller = old.caller
        ) reply ON true
    ), copied AS (
        INSERT INTO symbolon.outcomes (
            command_id, request_id, reply_queue, created_at, version, place, caller, stream, aggregate_id,
            correlation_id, fingerprint, payload, answer
        )
        SELECT r.command_id, r.request_id, r.reply_queue, CASE WHEN is_first THEN r.created_at ELSE r.replied_at END,
               r.version, CASE WHEN is_first THEN r.place END, r.caller, event.stream, event.aggregate_id,
               event.correlation_id, r.fingerprint,
               CASE WHEN is_first THEN r.request END, CASE WHEN is_first THEN r.answer END
        FROM requests r LEFT JOIN LATERAL (
            SELECT * FROM symbolon.messages m
            WHERE m.causation_id = r.request_id AND m.created_at = r.created_at AND m.is_event LIMIT 1
        ) event ON true
    )
    SELECT count(*) FROM old
$$;

-- Says whether more is left.
CREATE OR REPLACE FUNCTION symbolon_format_1.move_batch() RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off AS $$
DECLARE
    batch_rows constant integer := 5000;
    lowest_id constant uuid := '00000000-0000-0000-0000-000000000000';
    highest_id constant uuid := 'ffffffff-ffff-ffff-ffff-ffffffffffff';
    at symbolon_format_1.progress;
    batch_end uuid;
    moved bigint;
BEGIN
    SELECT * INTO at FROM symbolon_format_1.progress FOR UPDATE;
    CASE at.step
    WHEN 'aggregates' THEN
        WITH copied AS (
            INSERT INTO symbolon.aggregates AS a
            SELECT type, id, version, present, schema, state::text FROM symbolon_format_1.aggregates
            WHERE (type, id) > (at.last_type, at.last_id) ORDER BY type, id LIMIT batch_rows
            RETURNING a.type, a.id
        )
        SELECT type, id, count(*) OVER () INTO at.last_type, at.last_id, moved FROM copied
        ORDER BY type DESC, id DESC LIMIT 1;
        IF NOT FOUND THEN
            at.step := 'outbox';
            at.next_id := lowest_id;
        END IF;
    WHEN 'outbox' THEN
        batch_end := coalesce(
            (SELECT id FROM symbolon_format_1.outbox WHERE id >= at.next_id ORDER BY id OFFSET batch_rows LIMIT 1),
            highest_id
        );
        moved := symbolon_format_1.move_outbox(at.next_id, batch_end);
        at.next_id := (SELECT id FROM symbolon_format_1.outbox WHERE id > batch_end ORDER BY id LIMIT 1);
        IF at.next_id IS NULL THEN
            at.step := 'indexes';
        END IF;
    WHEN 'indexes' THEN
        CREATE INDEX ON symbolon_format_1.outbox (intent);
        CREATE INDEX messages_by_cause ON symbolon.messages (causation_id);
        ANALYZE symbolon_format_1.outbox, symbolon.messages;
        at.step := 'outcomes';
        at.next_id := lowest_id;
    WHEN 'outcomes' THEN
        batch_end := coalesce(
            (SELECT command_id FROM symbolon_format_1.outcomes WHERE command_id >= at.next_id
             ORDER BY command_id OFFSET batch_rows LIMIT 1),
            highest_id
        );
        moved := symbolon_format_1.move_outcomes(at.next_id, batch_end);
        at.next_id :=
            (SELECT command_id FROM symbolon_format_1.outcomes WHERE command_id > batch_end ORDER BY command_id LIMIT 1);
        IF at.next_id IS NULL THEN
            at.step := 'done';
        END IF;
    WHEN 'done' THEN
        RETURN false;
    END CASE;
    UPDATE symbolon_format_1.progress SET
        step = at.step, last_type = at.last_type, last_id = at.last_id, next_id = at.next_id,
        moved_rows = at.moved_rows + coalesce(moved, 0);
    RETURN true;
END $$;
