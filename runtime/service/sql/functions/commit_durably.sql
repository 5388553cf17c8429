-- A commit that has been answered must survive a crash, whatever the database's default is. Any other
-- value of the setting waits for the disk already, and may wait for standbys too, so it is left alone.
CREATE OR REPLACE FUNCTION symbolon.commit_durably() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'on', true);
    RETURN NULL;
END $$;

DROP TRIGGER IF EXISTS commit_durably ON symbolon.outcomes;
CREATE TRIGGER commit_durably BEFORE INSERT ON symbolon.outcomes
    WHEN (current_setting('synchronous_commit') = 'off') EXECUTE FUNCTION symbolon.commit_durably();

DROP TRIGGER IF EXISTS commit_durably ON symbolon.receipts;
CREATE TRIGGER commit_durably BEFORE INSERT ON symbolon.receipts
    WHEN (current_setting('synchronous_commit') = 'off') EXECUTE FUNCTION symbolon.commit_durably();

DROP TRIGGER IF EXISTS commit_durably ON symbolon.outbox;
CREATE TRIGGER commit_durably BEFORE INSERT ON symbolon.outbox
    WHEN (current_setting('synchronous_commit') = 'off') EXECUTE FUNCTION symbolon.commit_durably();
