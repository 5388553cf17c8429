-- PostgreSQL's default compression is two fifths of its work on a large command. Setting this on the
-- functions, and not on the columns, locks no table.
DO $$
BEGIN
    IF EXISTS (SELECT FROM pg_settings WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)) THEN
        ALTER FUNCTION symbolon.commit SET default_toast_compression = lz4;
        ALTER FUNCTION symbolon.consume SET default_toast_compression = lz4;
        ALTER FUNCTION symbolon.mend SET default_toast_compression = lz4;
    END IF;
END $$;
