-- Stores the requests whose members are among the winners. If one has been answered meanwhile, a unique index fails the
-- whole statement.
CREATE OR REPLACE FUNCTION symbolon.add_outcomes(
    winners integer[], types text[], ids text[],
    members integer[], command_ids uuid[], request_ids uuid[], reply_queues uuid[], versions bigint[], places integer[],
    callers text[], kinds text[], actor_ids bytea[], correlation_ids bytea[],
    fingerprints bytea[], payloads bytea[], answers bytea[]
) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s' AS $$
BEGIN
    INSERT INTO symbolon.outcomes (
        command_id, request_id, reply_queue, version, place, caller, kind, stream, aggregate_id,
        actor_id, correlation_id, fingerprint, payload, answer
    )
    SELECT command_ids[n], request_ids[n], reply_queues[n], versions[n], places[n], callers[n], kinds[n],
           types[members[n]], ids[members[n]], actor_ids[n], correlation_ids[n], fingerprints[n], payloads[n], answers[n]
    FROM generate_subscripts(members, 1) n WHERE members[n] = ANY (winners);
END $$;
