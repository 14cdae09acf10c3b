
-- Tells this database from others, in the folders that machines keep for it.
CREATE TABLE identity (id TEXT NOT NULL);
INSERT INTO identity VALUES (gen_random_uuid());

-- A process that holds leases. They last as long as its row, so renewing them all is one update.
CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    place TEXT NOT NULL,
    expires TIMESTAMPTZ NOT NULL
);

ALTER TABLE stacks ADD COLUMN session TEXT REFERENCES sessions;
CREATE INDEX stacks_by_session ON stacks (session) WHERE session IS NOT NULL;
CREATE INDEX stacks_to_claim ON stacks (name) WHERE due > 0 AND session IS NULL;

ALTER TABLE handles
    ADD COLUMN entries BIGINT NOT NULL DEFAULT 0,
    ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;

-- A hint on the channel `stepclock` is `work`, or `news:` and the start of a stack's name.
CREATE FUNCTION hint_news(stack TEXT) RETURNS void LANGUAGE sql AS $$
    SELECT pg_notify('stepclock', 'news:' || left(stack, 1000))
$$;

CREATE FUNCTION refuse_commit() RETURNS BIGINT LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'stepclock: the lease has moved, or this batch is already stored' USING ERRCODE = 'SC001';
END $$;

CREATE FUNCTION on_session_end() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE stacks SET fence = fence + 1, holder = NULL, session = NULL WHERE session = OLD.id;
    RETURN OLD;
END $$;
CREATE TRIGGER ended BEFORE DELETE ON sessions FOR EACH ROW EXECUTE FUNCTION on_session_end();

CREATE FUNCTION on_work() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('stepclock', 'work');
    RETURN NULL;
END $$;
CREATE TRIGGER claimable AFTER INSERT OR UPDATE ON stacks FOR EACH ROW
    WHEN (NEW.due > 0 AND NEW.session IS NULL) EXECUTE FUNCTION on_work();

CREATE FUNCTION on_wish() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO stacks (name, due) VALUES (NEW.stack, NEW.version * NEW.on_workers)
        ON CONFLICT (name) DO UPDATE SET due = excluded.due;
    PERFORM hint_news(NEW.stack);
    RETURN NULL;
END $$;
CREATE TRIGGER wished AFTER INSERT OR UPDATE ON wishes FOR EACH ROW EXECUTE FUNCTION on_wish();

-- A reader keeps its place by number, so a stack's rows must become visible in that order. Each
-- draws its number under a lock that is held until it commits.
CREATE FUNCTION on_news() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(NEW.stack, 0)), hint_news(NEW.stack);
    IF TG_TABLE_NAME = 'rulings' THEN
        NEW.number := nextval('rulings_number_seq');
        RETURN NEW;
    END IF;
    UPDATE handles SET entries = entries + 1, bytes = bytes + octet_length(NEW.record)
        WHERE token = NEW.token AND closed_in_run IS NULL;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    NEW.number := nextval('entries_number_seq');
    RETURN NEW;
END $$;
CREATE TRIGGER numbered BEFORE INSERT ON entries FOR EACH ROW EXECUTE FUNCTION on_news();
CREATE TRIGGER numbered BEFORE INSERT ON rulings FOR EACH ROW EXECUTE FUNCTION on_news();
