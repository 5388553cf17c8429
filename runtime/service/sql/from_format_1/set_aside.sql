-- The first step of the conversion. It moves the tables of format 1 that change into a schema of their own. The same
-- transaction creates those of format 2.

-- A replica that is starting reads this table, so it now waits for the end of the transaction.
LOCK symbolon.runtime_migrations;

DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND usename = current_database()) THEN
        RAISE object_in_use USING MESSAGE = 'a replica is connected; stop them all before the conversion to format 2';
    END IF;
    IF NOT EXISTS (SELECT FROM symbolon.runtime_migrations WHERE name = '0004_compression.sql') THEN
        RAISE 'the database is older than stored format 1; first migrate it with the release that has that format';
    END IF;
END $$;

-- Without these, a replica of format 1 refuses to start.
DELETE FROM symbolon.runtime_migrations;

CREATE SCHEMA symbolon_format_1;
ALTER TABLE symbolon.epoch SET SCHEMA symbolon_format_1;
ALTER TABLE symbolon.aggregates SET SCHEMA symbolon_format_1;
ALTER TABLE symbolon.outcomes SET SCHEMA symbolon_format_1;
ALTER TABLE symbolon.outbox SET SCHEMA symbolon_format_1;
DROP FUNCTION symbolon.claim, symbolon.settle;

-- A replica of format 1 may only have been cut off, and come back. It would take a missing function for the fault of each
-- message, and dead-letter them all. With this error it waits, as it does for a standby.
DO $$
DECLARE
    retired oid;
BEGIN
    FOREACH retired IN ARRAY ARRAY['symbolon.load', 'symbolon.commit', 'symbolon.consume']::regproc[]::oid[] LOOP
        EXECUTE format(
            'CREATE OR REPLACE FUNCTION %s(%s) RETURNS %s LANGUAGE plpgsql AS %L',
            retired::regproc, pg_get_function_arguments(retired), pg_get_function_result(retired),
            'BEGIN RAISE read_only_sql_transaction USING MESSAGE = ''the database has stored format 2; deploy a newer build''; END'
        );
    END LOOP;
END $$;

-- Each batch commits together with this record of it, so a conversion that is killed goes on where it was.
CREATE TABLE symbolon_format_1.progress AS SELECT
    'aggregates' AS step,
    '' COLLATE "C" AS last_type,
    '' COLLATE "C" AS last_id,
    NULL::uuid AS next_id,
    0::bigint AS moved_rows,
    (SELECT count(*) FROM symbolon_format_1.aggregates) + (SELECT count(*) FROM symbolon_format_1.outbox)
        + (SELECT count(*) FROM symbolon_format_1.outcomes) AS all_rows;
