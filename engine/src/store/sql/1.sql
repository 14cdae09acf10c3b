-- Records are JSON text, so that any character can be stored.

CREATE TABLE stacks (
    name TEXT PRIMARY KEY,
    fence BIGINT NOT NULL DEFAULT 0,
    holder TEXT,
    -- The number of the holder's latest commit, so that one which is sent twice counts once.
    commits BIGINT NOT NULL DEFAULT 0,
    -- The version of a wish that workers have yet to fulfil, or 0.
    due BIGINT NOT NULL DEFAULT 0,
    -- Where its services and files are, in a database that several machines share.
    home TEXT,
    home_host TEXT
);

-- What changes often is kept apart from what is large, since a row is rewritten whole.
CREATE TABLE wishes (
    stack TEXT PRIMARY KEY,
    version BIGINT NOT NULL,
    record TEXT NOT NULL,
    on_workers BIGINT NOT NULL
);

CREATE TABLE progress (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE notes (
    stack TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

CREATE TABLE instances (
    stack TEXT NOT NULL,
    path TEXT NOT NULL,
    generation BIGINT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, path, generation)
);

CREATE TABLE handles (
    token TEXT PRIMARY KEY,
    stack TEXT NOT NULL,
    owner TEXT NOT NULL,
    closed_in_run BIGINT
);
CREATE INDEX handles_by_stack ON handles (stack);

-- Readers keep their place by number, so no number may be used twice.
CREATE TABLE entries (
    number SERIAL_KEY,
    stack TEXT NOT NULL,
    token TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX entries_by_stack ON entries (stack, number);
CREATE INDEX entries_by_token ON entries (token);

CREATE TABLE rulings (
    number SERIAL_KEY,
    stack TEXT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX rulings_by_stack ON rulings (stack);

CREATE TABLE events (
    number SERIAL_KEY,
    stack TEXT NOT NULL,
    run BIGINT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX events_by_run ON events (stack, run, number);
