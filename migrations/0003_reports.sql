CREATE TABLE reports (
    id TEXT PRIMARY KEY,
    draft TEXT NOT NULL,
    updated_at TEXT NOT NULL
) STRICT;

CREATE TABLE report_versions (
    report TEXT NOT NULL REFERENCES reports,
    number INTEGER NOT NULL,
    version TEXT NOT NULL,
    title TEXT AS (document ->> 'title') STORED,
    claims TEXT AS (document -> 'claims') STORED,
    document TEXT NOT NULL,
    -- The figures' data. Last, so that the rest reads quickly.
    drawings TEXT NOT NULL,
    PRIMARY KEY (report, number)
) STRICT;

CREATE TRIGGER versions_are_never_edited BEFORE UPDATE ON report_versions
BEGIN
    SELECT RAISE(ABORT, 'a published version is never edited');
END;

CREATE TRIGGER versions_are_never_deleted BEFORE DELETE ON report_versions
BEGIN
    SELECT RAISE(ABORT, 'a published version is never deleted');
END;

-- Those that a report's mentors may read: the studies of all its versions.
CREATE VIEW published_studies AS
SELECT report, value ->> 'study' AS study FROM report_versions, json_each(claims);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    report TEXT NOT NULL,
    version INTEGER NOT NULL,
    anchor TEXT NOT NULL,
    quote TEXT NOT NULL,
    resolved_by TEXT,
    FOREIGN KEY (report, version) REFERENCES report_versions
) STRICT;

CREATE INDEX threads_by_report ON threads (report);

CREATE TABLE comments (
    id INTEGER PRIMARY KEY,
    thread INTEGER NOT NULL REFERENCES threads,
    author TEXT NOT NULL COLLATE NOCASE,
    text TEXT NOT NULL,
    written_at TEXT NOT NULL
) STRICT;

CREATE INDEX comments_by_thread ON comments (thread);

-- The last of a report's comments that each person has seen.
CREATE TABLE comments_seen (
    report TEXT NOT NULL REFERENCES reports,
    reader TEXT NOT NULL COLLATE NOCASE,
    last INTEGER NOT NULL,
    PRIMARY KEY (report, reader)
) STRICT;

CREATE TABLE links (
    id INTEGER PRIMARY KEY,
    token_hash TEXT NOT NULL UNIQUE,
    name TEXT NOT NULL COLLATE NOCASE,
    -- A mentor's. A researcher's link has none.
    report TEXT REFERENCES reports,
    made_by TEXT NOT NULL,
    made_at TEXT NOT NULL,
    opened_at TEXT,
    revoked_at TEXT
) STRICT;
