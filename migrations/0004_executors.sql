-- Where a study's runs and tries go, if that was chosen in its page.
CREATE TABLE placements (
    study TEXT PRIMARY KEY REFERENCES studies,
    placement TEXT NOT NULL
) STRICT;

-- Every pod that was asked for, recorded before asking. No other pod is ever touched.
-- Times are seconds since 1970.
CREATE TABLE pods (
    name TEXT PRIMARY KEY,
    -- The one that asked for it.
    study TEXT NOT NULL,
    executor TEXT NOT NULL,
    -- The executor as it was then, so that the pod can be seen out whatever the settings become.
    settings TEXT NOT NULL,
    -- Tells the key that rented it from others, which may be of another account.
    key_mark TEXT NOT NULL,
    -- RunPod's, once it is known to exist.
    id TEXT,
    dollars_an_hour REAL NOT NULL,
    -- What was left of the cap.
    max_dollars REAL NOT NULL,
    max_seconds REAL NOT NULL,
    asked_at REAL NOT NULL,
    used_at REAL NOT NULL,
    was_reached INTEGER NOT NULL DEFAULT 0,
    -- Why it is to end. Written once.
    ending TEXT,
    ended_at REAL,
    trouble TEXT
) STRICT;
