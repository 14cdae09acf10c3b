-- The latest requests. The steps of each are the events of its run.
CREATE TABLE history (
    stack TEXT NOT NULL,
    number BIGINT NOT NULL,
    run BIGINT NOT NULL,
    -- The digests of its snapshots, or empty.
    files TEXT NOT NULL,
    parameters TEXT NOT NULL,
    inputs TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, number)
);

-- The large parts of the history, each stored once however many requests have it.
CREATE TABLE snapshots (
    stack TEXT NOT NULL,
    digest TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (stack, digest)
);
