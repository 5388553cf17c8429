-- Stores receipts and projected states. It returns the numbers of the members that had no receipt, and of those whose state
-- was the newest. A member with no model changes no guard.
--
-- A state needs no receipt, since its position keeps it from applying twice. That matters after a restore: a command that
-- is sent again makes an event with the same id in a later epoch, which a repaired copy must get.
CREATE OR REPLACE FUNCTION symbolon.add_receipts(
    event_ids uuid[], subscriptions text[], models text[], ids text[], streams text[],
    epochs bigint[], revisions bigint[], indexes bigint[], presents boolean[], schemas integer[], states text[],
    OUT first_members integer[], OUT newest_members integer[]
)
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off SET lock_timeout = '1s'
SET enable_nestloop = off AS $$
BEGIN
    WITH member AS (
        SELECT DISTINCT ON (m.event_id, m.subscription) *
        FROM unnest(event_ids, subscriptions, models, ids, streams, epochs, revisions, indexes, presents, schemas, states)
            WITH ORDINALITY m (event_id, subscription, model, id, stream, epoch, revision, index, present, schema, state, n)
        ORDER BY m.event_id, m.subscription, m.epoch DESC
    ), received AS (
        INSERT INTO symbolon.receipts AS r (id, subscription) SELECT m.event_id, m.subscription FROM member m
        ON CONFLICT DO NOTHING RETURNING r.id, r.subscription COLLATE "default"
    ), won AS (
        SELECT m.* FROM member m JOIN received r ON r.id = m.event_id AND r.subscription = m.subscription
    ), newest AS (
        SELECT DISTINCT ON (w.model, w.id, w.stream) * FROM member w WHERE w.model IS NOT NULL AND NOT EXISTS (
            SELECT FROM symbolon.follows f
            WHERE f.model = w.model AND split_part(f.view, '.', 1) = split_part(w.stream, '.', 1) AND f.epoch > w.epoch
        )
        ORDER BY w.model, w.id, w.stream, w.epoch DESC, w.revision DESC, w.index DESC
    ), copied AS (
        INSERT INTO symbolon.copies AS c (model, id, stream, epoch, revision, index, event_at, present, schema, state)
        SELECT w.model, w.id, w.stream, w.epoch, w.revision, w.index, now(), w.present, w.schema, w.state::jsonb FROM newest w
        ON CONFLICT (model, id, stream) DO UPDATE SET
            epoch = excluded.epoch, revision = excluded.revision, index = excluded.index, event_at = excluded.event_at,
            present = excluded.present, schema = excluded.schema, state = excluded.state
        WHERE (excluded.epoch, excluded.revision, excluded.index) > (c.epoch, c.revision, c.index)
        RETURNING c.model COLLATE "default", c.id COLLATE "default", c.stream COLLATE "default"
    )
    SELECT ARRAY(SELECT w.n FROM won w), ARRAY(SELECT l.n FROM newest l JOIN copied c USING (model, id, stream))
    INTO first_members, newest_members;
END $$;
