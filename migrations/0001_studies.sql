CREATE TABLE studies (
    name TEXT PRIMARY KEY,
    -- The study file, with its lists read in, as JSON.
    definition TEXT NOT NULL,
    file TEXT NOT NULL,
    run_state TEXT NOT NULL,
    updated_at TEXT NOT NULL
) STRICT;

-- What each stage found for the current definition. All of it follows from `replies`.
CREATE TABLE stage_results (
    study TEXT NOT NULL REFERENCES studies,
    stage TEXT NOT NULL,
    summary TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (study, stage)
) STRICT;

CREATE TABLE answer_rows (
    study TEXT NOT NULL REFERENCES studies,
    source TEXT NOT NULL,
    context TEXT NOT NULL,
    probe INTEGER NOT NULL,
    row TEXT NOT NULL,
    PRIMARY KEY (study, source, context, probe)
) STRICT;

-- Every distinct outcome of the gate, passed or failed.
CREATE TABLE gate_attempts (
    study TEXT NOT NULL REFERENCES studies,
    plan TEXT NOT NULL,
    record TEXT NOT NULL,
    attempted_at TEXT NOT NULL,
    UNIQUE (study, plan, record)
) STRICT;

CREATE TABLE registrations (
    study TEXT NOT NULL REFERENCES studies,
    round INTEGER NOT NULL,
    registration TEXT NOT NULL,
    PRIMARY KEY (study, round)
) STRICT;

CREATE TRIGGER registrations_are_never_edited BEFORE UPDATE ON registrations
BEGIN
    SELECT RAISE(ABORT, 'a registration is never edited');
END;

-- REPLACE deletes without firing the trigger below.
CREATE TRIGGER registrations_are_never_replaced BEFORE INSERT ON registrations
WHEN EXISTS (SELECT 1 FROM registrations WHERE study = NEW.study AND round = NEW.round)
BEGIN
    SELECT RAISE(ABORT, 'a registration is never replaced');
END;

CREATE TRIGGER registrations_are_never_deleted BEFORE DELETE ON registrations
BEGIN
    SELECT RAISE(ABORT, 'a registration is never deleted');
END;

-- The sources that a round had dropped when it first read its panel. Written once.
CREATE TABLE dropped_sources (
    study TEXT NOT NULL,
    round INTEGER NOT NULL,
    sources TEXT NOT NULL,
    PRIMARY KEY (study, round),
    FOREIGN KEY (study, round) REFERENCES registrations
) STRICT;

-- Each adapter and context that any study has read together, on whatever probes.
CREATE TABLE seen_cells (
    key TEXT PRIMARY KEY
) STRICT;

-- The recipe, seed and rows behind each adapter that was trained here.
CREATE TABLE training_tasks (
    adapter TEXT PRIMARY KEY,
    task TEXT NOT NULL
) STRICT;

-- The content cache, shared by all studies. A key hashes everything that its reply depends on.
CREATE TABLE replies (
    key TEXT PRIMARY KEY,
    reply TEXT NOT NULL
) STRICT;

-- The compute that was paid for.
CREATE TABLE shards (
    study TEXT NOT NULL REFERENCES studies,
    name TEXT NOT NULL,
    replies INTEGER NOT NULL,
    seconds REAL NOT NULL,
    taken_in_at TEXT NOT NULL,
    PRIMARY KEY (study, name)
) STRICT;
