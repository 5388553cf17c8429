-- The last step of the conversion, once every row has been copied.

UPDATE symbolon.epoch SET epoch = greatest(epoch, (SELECT epoch FROM symbolon_format_1.epoch));
-- `recover` can vouch for the commands that have waited since the last one was decided. Before that, format 1 kept no
-- record of what an operator had discarded.
UPDATE symbolon.handlers SET since = coalesce((SELECT max(created_at) FROM symbolon.outcomes), since);
DROP INDEX symbolon.messages_by_cause;
-- Without CASCADE, so that a view or a key of the context's own on one of these is reported, and not lost.
DROP TABLE symbolon_format_1.epoch, symbolon_format_1.aggregates, symbolon_format_1.outcomes, symbolon_format_1.outbox;
DROP SCHEMA symbolon_format_1 CASCADE;
ANALYZE symbolon.aggregates, symbolon.outcomes;
