CREATE TABLE studies (
    name TEXT PRIMARY KEY,
    title TEXT AS (coalesce(definition ->> 'title', name)) STORED,
    model TEXT AS (definition ->> '$.model.id') STORED,
    round INTEGER AS (coalesce(definition ->> '$.round.number', 1)) STORED,
    dropped INTEGER AS (definition ->> '$.gate.drop' IS NOT NULL) STORED,
    family TEXT AS (iif(definition -> '$.behaviour.fact' IS NULL, '"marker"', '"fact"')) STORED,
    -- Counts changes to the definition.
    version INTEGER NOT NULL DEFAULT 1,
    -- The latest version that is also in a file. A later one has edits that only the pages hold.
    filed_version INTEGER NOT NULL DEFAULT 0,
    -- Counts the times that readings were stored.
    measurements INTEGER NOT NULL DEFAULT 0,
    -- What the definition's paths are relative to.
    folder TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    -- The study file, with its lists read in, as JSON. Last, so that the rest reads quickly.
    definition TEXT NOT NULL
) STRICT;

-- What the base model shows of one context. The key hashes its text and the settings that bear on it,
-- so an edit loses nothing and undoing it needs no work. A study's readings are all of one model.
CREATE TABLE readings (
    study TEXT NOT NULL REFERENCES studies,
    key TEXT NOT NULL,
    reading TEXT NOT NULL,
    -- Hashes the model's files and the version of the numerics.
    model TEXT NOT NULL,
    PRIMARY KEY (study, key)
) STRICT;

-- What each stage found. All of it follows from `replies`.
CREATE TABLE stage_results (
    study TEXT NOT NULL REFERENCES studies,
    round INTEGER NOT NULL,
    stage TEXT NOT NULL,
    summary TEXT NOT NULL,
    result TEXT NOT NULL,
    PRIMARY KEY (study, round, stage)
) STRICT;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    study TEXT NOT NULL REFERENCES studies,
    round INTEGER NOT NULL,
    goal TEXT NOT NULL,
    state TEXT NOT NULL,
    phase TEXT AS (state ->> 'state') STORED,
    cancel_asked INTEGER NOT NULL DEFAULT 0,
    asked_at TEXT NOT NULL,
    -- The log and the grid of cells.
    trace TEXT NOT NULL
) STRICT;

CREATE INDEX runs_by_study ON runs (study, round);
CREATE UNIQUE INDEX a_study_has_one_live_run ON runs (study) WHERE phase IN ('queued', 'running');

-- Rounds only add, so they share their rows.
CREATE TABLE answer_rows (
    study TEXT NOT NULL REFERENCES studies,
    source TEXT NOT NULL,
    context TEXT NOT NULL,
    probe INTEGER NOT NULL,
    -- Apart, so that a search parses no JSON.
    text TEXT AS ((row ->> '$.text[0]') || (row ->> '$.text[1]')) STORED,
    row TEXT NOT NULL,
    PRIMARY KEY (study, source, context, probe)
) STRICT;

-- Every distinct outcome of the gate, passed or failed.
CREATE TABLE gate_attempts (
    study TEXT NOT NULL REFERENCES studies,
    -- Hashes the attempt, apart from its time.
    key TEXT NOT NULL,
    attempt TEXT NOT NULL,
    UNIQUE (study, key)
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

-- Titles, spending and rulings are free. So are paths, since a registration holds the hashes of what they name.
CREATE TRIGGER a_registered_round_is_never_edited BEFORE UPDATE OF definition ON studies
WHEN EXISTS (SELECT 1 FROM registrations WHERE study = OLD.name AND round = OLD.round)
    AND coalesce(NEW.definition ->> '$.round.number', 1) <= OLD.round
    AND 1 < (
        SELECT count(DISTINCT json_set(
            json_remove(each.text, '$.title', '$.spending', '$.model.id', '$.model.revision', '$.model.subfolder'),
            '$.sources',
            (SELECT json_group_array(json_remove(value, '$.accept', '$.drop', '$.adapter'))
             FROM json_each(each.text, '$.sources'))
        ))
        FROM (SELECT OLD.definition AS text UNION ALL SELECT NEW.definition) AS each
    )
BEGIN
    SELECT RAISE(ABORT, 'a registered round is never edited');
END;

-- The reasons for accepting and dropping sources when a round first read its panel. Written once.
CREATE TABLE rulings (
    study TEXT NOT NULL,
    round INTEGER NOT NULL,
    rulings TEXT NOT NULL,
    PRIMARY KEY (study, round),
    FOREIGN KEY (study, round) REFERENCES registrations
) STRICT;

-- Each adapter and context that any study has read together, on whatever probes.
CREATE TABLE seen_cells (
    key TEXT NOT NULL,
    study TEXT NOT NULL REFERENCES studies,
    PRIMARY KEY (key, study)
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

-- The replies that each study has asked for, which are the ones that its export carries.
CREATE TABLE replies_used (
    -- Or an import, whose rows can be judged too.
    study TEXT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (study, key)
) STRICT, WITHOUT ROWID;

-- The compute that was paid for.
CREATE TABLE shards (
    study TEXT NOT NULL REFERENCES studies,
    name TEXT NOT NULL,
    replies INTEGER NOT NULL,
    seconds REAL NOT NULL,
    taken_in_at TEXT NOT NULL,
    PRIMARY KEY (study, name)
) STRICT;

-- Exploratory studies: results that other tools made.
CREATE TABLE imports (
    name TEXT PRIMARY KEY,
    summary TEXT NOT NULL,
    -- What its review needs, apart from the cells so that it reads quickly.
    review TEXT AS (json_array(findings -> 'fact', findings -> 'spending', findings -> '$.totals.cut_short')) STORED,
    findings TEXT NOT NULL
) STRICT;

CREATE TABLE imported_rows (
    import TEXT NOT NULL REFERENCES imports,
    source TEXT NOT NULL,
    context TEXT NOT NULL,
    -- Among the import's rows, from zero.
    place INTEGER NOT NULL,
    text TEXT AS (coalesce(row ->> '$.completion.whole', row ->> '$.completion.cut_short')) STORED,
    row TEXT NOT NULL
) STRICT;

CREATE INDEX imported_rows_by_cell ON imported_rows (import, source, context, place);
