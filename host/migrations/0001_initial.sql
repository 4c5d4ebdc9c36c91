-- Words that start with $ are spelt per dialect. Times are milliseconds since 1970.
-- A stamp is a hybrid timestamp that ends in its origin's number.

-- The one row that every writing transaction locks, so that positions commit in order.
CREATE TABLE head (
    position BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    last_activity BIGINT NOT NULL,
    last_user BIGINT NOT NULL,
    erasures BIGINT NOT NULL,
    region BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    secret $BYTES NOT NULL
);

$POSTGRES_ONLY CREATE TABLE lineage AS SELECT CAST(NULL AS TEXT) AS name;

-- One row per commit, under the position of its last change.
CREATE TABLE changes (
    position $ROWID PRIMARY KEY,
    stamp BIGINT NOT NULL,
    body $BYTES NOT NULL
);

CREATE TABLE receipts (
    key TEXT PRIMARY KEY,
    request BIGINT NOT NULL,
    outcome TEXT NOT NULL,
    time BIGINT NOT NULL
) $CLUSTERED;
CREATE INDEX receipts_by_time ON receipts (time);

CREATE TABLE users (
    id $ROWID PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    profile TEXT,
    protected BIGINT NOT NULL DEFAULT 0,
    stamp BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX protected_users ON users (id) WHERE protected = 1;

-- A state of 0 is a tombstone. The label is a list's name.
CREATE TABLE relations (
    subject BIGINT NOT NULL,
    object BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    label TEXT NOT NULL,
    state BIGINT NOT NULL,
    time BIGINT NOT NULL,
    closeness DOUBLE PRECISION NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (subject, object, kind, label)
) $CLUSTERED;
CREATE INDEX relations_by_object ON relations (object, kind, state, time, stamp $COVERING subject);

-- `deleted` is the time of deletion. `foreign_key` is a hash of the app and `foreign_id`,
-- followed by the actor; the lock on `head` keeps foreign ids unique.
CREATE TABLE activities (
    id $ROWID PRIMARY KEY,
    app BIGINT NOT NULL,
    actor BIGINT NOT NULL,
    time BIGINT NOT NULL,
    kind TEXT NOT NULL,
    foreign_id TEXT,
    foreign_key BIGINT,
    original BIGINT,
    chain BIGINT,
    details $BYTES NOT NULL,
    stamp BIGINT NOT NULL,
    audience_stamp BIGINT NOT NULL,
    deleted BIGINT
);
CREATE INDEX activities_by_time ON activities (time) WHERE deleted IS NULL;
CREATE INDEX activities_by_foreign_key ON activities (foreign_key) WHERE foreign_key IS NOT NULL;
CREATE INDEX activities_by_original ON activities (original) WHERE original IS NOT NULL;
CREATE INDEX shares_by_actor ON activities (actor, id) WHERE original IS NOT NULL;
CREATE INDEX activities_by_chain ON activities (chain, time, id) WHERE chain IS NOT NULL;
CREATE INDEX tombstones_by_actor ON activities (actor) WHERE deleted IS NOT NULL;

CREATE TABLE contents (
    id $ROWID NOT NULL,
    time BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    body $BYTES NOT NULL,
    PRIMARY KEY (id $AND_TIME)
) $BY_TIME;

-- `kind` and `topics` are hashes that narrow a scan. `own` marks the actor's own outbox, and
-- `late` a row that was written over an hour after its time.
CREATE TABLE outboxes (
    outbox BIGINT NOT NULL,
    time BIGINT NOT NULL,
    id BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    topics BIGINT NOT NULL,
    own BIGINT NOT NULL,
    late BIGINT NOT NULL,
    PRIMARY KEY (outbox, time, id)
    $POSTGRES_ONLY INCLUDE (kind, topics, own, late)
) $CLUSTERED;
CREATE INDEX late_arrivals ON outboxes (outbox, id) WHERE late = 1;

CREATE TABLE reactions (
    reactor BIGINT NOT NULL,
    activity BIGINT NOT NULL,
    kind TEXT NOT NULL,
    present BIGINT NOT NULL,
    time BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (reactor, activity, kind)
) $CLUSTERED;
CREATE INDEX reactions_by_activity ON reactions (activity, time);

-- `id` is the stamp of its creation. `body` is JSON, and empty in a tombstone.
CREATE TABLE comments (
    id $ROWID PRIMARY KEY,
    activity BIGINT NOT NULL,
    author BIGINT NOT NULL,
    app BIGINT NOT NULL,
    time BIGINT NOT NULL,
    body TEXT NOT NULL,
    present BIGINT NOT NULL,
    stamp BIGINT NOT NULL
);
CREATE INDEX comments_by_activity ON comments (activity, present, time, id);
CREATE INDEX comments_by_author ON comments (author, id);

-- Totals of reactions, comments and shares, kept in the transaction that changes them.
-- `hour` is that of the activity's time, counted from 1970.
CREATE TABLE counts (
    activity BIGINT NOT NULL,
    kind TEXT NOT NULL,
    total BIGINT NOT NULL,
    hour BIGINT,
    PRIMARY KEY (activity, kind)
) $CLUSTERED;
CREATE INDEX counts_by_hour ON counts (hour, total, activity) WHERE hour IS NOT NULL;

CREATE TABLE feedback (
    reader BIGINT NOT NULL,
    activity BIGINT NOT NULL,
    hidden BIGINT NOT NULL,
    less_like_this BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (reader, activity)
) $CLUSTERED;

-- Activities whose expiry is yet to be logged.
CREATE TABLE expiries (
    time BIGINT NOT NULL,
    activity BIGINT NOT NULL,
    PRIMARY KEY (time, activity)
) $CLUSTERED;

-- `id` is a stamp. A group is the rows with one recipient, subject, kind and label.
CREATE TABLE notifications (
    id $ROWID PRIMARY KEY,
    recipient BIGINT NOT NULL,
    subject BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    label TEXT NOT NULL,
    actor BIGINT NOT NULL,
    source BIGINT NOT NULL,
    app BIGINT NOT NULL
);
CREATE INDEX notifications_by_group ON notifications (recipient, subject, kind, label, id);
CREATE INDEX notifications_by_cause ON notifications (actor, source);

-- `latest` is the newest notification that the group ever had.
CREATE TABLE inbox_groups (
    recipient BIGINT NOT NULL,
    subject BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    label TEXT NOT NULL,
    latest BIGINT NOT NULL,
    PRIMARY KEY (recipient, subject, kind, label)
) $CLUSTERED;
CREATE INDEX inbox_groups_by_latest ON inbox_groups (recipient, kind, latest);

-- A subject of 0 stands for every group of the kind.
CREATE TABLE inbox_marks (
    reader BIGINT NOT NULL,
    subject BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    label TEXT NOT NULL,
    seen_through BIGINT NOT NULL,
    read_through BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (reader, subject, kind, label)
) $CLUSTERED;

-- `settings` is JSON.
CREATE TABLE apps (
    id $ROWID PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    settings TEXT NOT NULL,
    stamp BIGINT NOT NULL
);

-- Only a key's SHA-256 is kept. A key is revoked by letting it expire now.
CREATE TABLE app_keys (
    id $ROWID PRIMARY KEY,
    app BIGINT NOT NULL,
    hash $BYTES NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT,
    stamp BIGINT NOT NULL
);

-- `settings` is JSON, with the secret, and empty in a tombstone.
CREATE TABLE webhooks (
    id $ROWID PRIMARY KEY,
    app BIGINT NOT NULL,
    settings TEXT NOT NULL,
    stamp BIGINT NOT NULL
);

-- `scopes` has one bit per scope; 0 is a tombstone.
CREATE TABLE grants (
    grantor BIGINT NOT NULL,
    app BIGINT NOT NULL,
    scopes BIGINT NOT NULL,
    stamp BIGINT NOT NULL,
    PRIMARY KEY (grantor, app)
) $CLUSTERED;

-- Users who have lost their name, and whose rows are still being removed.
CREATE TABLE erasures (
    id $ROWID PRIMARY KEY
);

-- What was added to another database's activity ids, up to `through`, to restore them here.
CREATE TABLE id_ranges (
    origin BIGINT NOT NULL,
    through BIGINT NOT NULL,
    shift BIGINT NOT NULL,
    PRIMARY KEY (origin, through)
) $CLUSTERED;

CREATE TABLE audit (
    stamp $ROWID PRIMARY KEY,
    app BIGINT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);

-- `history` is JSON: a plugin's owner, settings and versions, and which of them serve.
CREATE TABLE plugins (
    name TEXT PRIMARY KEY,
    history TEXT NOT NULL,
    stamp BIGINT NOT NULL
);

CREATE TABLE plugin_code (
    digest TEXT PRIMARY KEY,
    plugin TEXT NOT NULL,
    wasm $BYTES NOT NULL
);
