-- In these tables `study` names a study or an import.

-- Each call to Claude: one message, or a batch. It is written before it is sent.
CREATE TABLE judge_calls (
    id INTEGER PRIMARY KEY,
    study TEXT NOT NULL,
    call TEXT NOT NULL,
    -- The most that it can cost until it is settled, and then what it did.
    dollars REAL NOT NULL,
    tokens_in INTEGER,
    tokens_out INTEGER,
    -- Those of its requests in `replies`, until it is settled.
    keys TEXT
) STRICT;

CREATE INDEX judge_calls_by_study ON judge_calls (study, dollars);
CREATE INDEX open_judge_calls ON judge_calls (id) WHERE keys IS NOT NULL;

-- Each model and version of a rubric that has labelled any of a study's rows.
CREATE TABLE judges (
    study TEXT NOT NULL,
    id TEXT NOT NULL,
    judge TEXT NOT NULL,
    added_at TEXT NOT NULL,
    -- Its labels are those in `completions`.
    counts INTEGER NOT NULL DEFAULT 0,
    job TEXT,
    UNIQUE (study, id)
) STRICT;

CREATE TABLE completions (
    study TEXT NOT NULL,
    id INTEGER NOT NULL,
    -- Hashes the probe and the text.
    wording INTEGER NOT NULL,
    source TEXT NOT NULL,
    context TEXT NOT NULL,
    framing TEXT NOT NULL,
    purpose TEXT NOT NULL,
    capped INTEGER NOT NULL,
    pooled INTEGER NOT NULL,
    label TEXT NOT NULL,
    -- The audit's: 0 for a judged leak, 1 for any other label, and null outside its frame.
    stratum INTEGER AS (CASE WHEN pooled AND label != 'unjudged' THEN label != 'stated_fact' END) STORED,
    probe TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (study, id)
) STRICT;

CREATE INDEX completions_in_order ON completions (study);
CREATE INDEX completions_by_cell ON completions (study, source, context, framing, purpose, pooled, label);
CREATE INDEX completions_by_wording ON completions (study, wording);
CREATE INDEX completions_to_audit ON completions (study, stratum, id) WHERE stratum IS NOT NULL;

-- What each judge made of each distinct probe and text.
CREATE TABLE opinions (
    study TEXT NOT NULL,
    wording INTEGER NOT NULL,
    judge TEXT NOT NULL,
    label TEXT NOT NULL,
    rationale TEXT NOT NULL,
    PRIMARY KEY (study, wording, judge)
) STRICT, WITHOUT ROWID;

-- These stand beside the judge's labels. One that is taken back stays on record.
CREATE TABLE human_labels (
    id INTEGER PRIMARY KEY,
    study TEXT NOT NULL,
    completion INTEGER NOT NULL,
    author TEXT NOT NULL COLLATE NOCASE,
    label TEXT NOT NULL,
    blind INTEGER NOT NULL,
    labelled_at TEXT NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE UNIQUE INDEX standing_human_labels ON human_labels (study, completion, blind, author) WHERE NOT undone;
