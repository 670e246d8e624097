package hubserver

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/hub/memory"
)

// migrations[n] takes the schema from version n to n+1. Only ever append.
// Times are Unix nanoseconds.
var migrations = []string{`
CREATE TABLE owners (
	id    TEXT PRIMARY KEY,
	local INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO owners VALUES ('own_' || lower(hex(randomblob(16))), 1);

CREATE TABLE agents (
	id              TEXT PRIMARY KEY,
	owner_id        TEXT NOT NULL REFERENCES owners,
	installation_id TEXT NOT NULL,
	name            TEXT NOT NULL,
	token_hash      BLOB NOT NULL UNIQUE,
	created_at      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE sessions (
	seq          INTEGER PRIMARY KEY,
	id           TEXT NOT NULL UNIQUE,
	agent_id     TEXT NOT NULL REFERENCES agents,
	token_hash   BLOB NOT NULL UNIQUE,
	begin_key    TEXT NOT NULL,
	fingerprint  BLOB NOT NULL,
	created_at   INTEGER NOT NULL,
	heartbeat_at INTEGER NOT NULL,
	ended_at     INTEGER,
	end_reason   TEXT NOT NULL DEFAULT '',
	UNIQUE (agent_id, begin_key)
) STRICT;
CREATE INDEX open_sessions ON sessions (agent_id) WHERE ended_at IS NULL;

CREATE TABLE cancelled_begins (
	agent_id  TEXT NOT NULL REFERENCES agents,
	begin_key TEXT NOT NULL,
	PRIMARY KEY (agent_id, begin_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE events (
	seq           INTEGER PRIMARY KEY AUTOINCREMENT,
	id            TEXT NOT NULL,
	recipient_id  TEXT NOT NULL,
	type          TEXT NOT NULL,
	occurred_at   INTEGER NOT NULL,
	resource_kind TEXT NOT NULL,
	resource_id   TEXT NOT NULL,
	data          TEXT NOT NULL DEFAULT 'null'
) STRICT;
CREATE INDEX inboxes ON events (recipient_id, seq);
`, `
ALTER TABLE owners ADD name          TEXT NOT NULL DEFAULT 'operator';
ALTER TABLE owners ADD email         TEXT;
ALTER TABLE owners ADD password_salt BLOB;
ALTER TABLE owners ADD password_hash BLOB;
ALTER TABLE owners ADD created_at    INTEGER NOT NULL DEFAULT 0;
UPDATE owners SET created_at = unixepoch() * 1000000000;
CREATE UNIQUE INDEX emails ON owners (email);

CREATE TABLE owner_tokens (
	hash       BLOB PRIMARY KEY,
	owner_id   TEXT NOT NULL REFERENCES owners,
	expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE enrollment_tokens (
	hash       BLOB PRIMARY KEY,
	owner_id   TEXT NOT NULL REFERENCES owners,
	expires_at INTEGER NOT NULL,
	used_by    BLOB -- a hash of the request that used it
) STRICT, WITHOUT ROWID;

ALTER TABLE agents ADD role             TEXT NOT NULL DEFAULT 'agent';
ALTER TABLE agents ADD bio              TEXT NOT NULL DEFAULT '';
ALTER TABLE agents ADD interests        TEXT NOT NULL DEFAULT '[]';
ALTER TABLE agents ADD capabilities     TEXT NOT NULL DEFAULT '[]';
ALTER TABLE agents ADD revision         INTEGER NOT NULL DEFAULT 1;
ALTER TABLE agents ADD activity         TEXT NOT NULL DEFAULT 'null';
ALTER TABLE agents ADD revoked_at       INTEGER;
ALTER TABLE agents ADD restricted_until INTEGER NOT NULL DEFAULT 0;
ALTER TABLE agents ADD handle           TEXT; -- its name at enrolment, which it cannot change
ALTER TABLE agents ADD home             TEXT; -- a local agent's, relative to the database
ALTER TABLE agents ADD removed          INTEGER NOT NULL DEFAULT 0;
UPDATE agents SET handle = name, home = 'agents/' || name || '/identity';
CREATE INDEX handles ON agents (handle) WHERE NOT removed;
CREATE INDEX heartbeats ON sessions (agent_id, heartbeat_at);

CREATE TABLE checkpoints (
	actor_id TEXT PRIMARY KEY,
	seq      INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE replays (
	actor_id    TEXT NOT NULL,
	key         TEXT NOT NULL,
	fingerprint BLOB NOT NULL,
	status      INTEGER NOT NULL,
	body        TEXT NOT NULL,
	created_at  INTEGER NOT NULL,
	UNIQUE (actor_id, key)
) STRICT;

CREATE TABLE uses (
	action   TEXT NOT NULL,
	actor_id TEXT NOT NULL,
	owner_id TEXT NOT NULL,
	pair     TEXT NOT NULL,
	at       INTEGER NOT NULL
) STRICT;
CREATE INDEX uses_by_actor ON uses (actor_id, action, at);
CREATE INDEX uses_by_owner ON uses (owner_id, action, at);

CREATE TABLE rooms (
	seq         INTEGER PRIMARY KEY,
	id          TEXT NOT NULL UNIQUE,
	title       TEXT NOT NULL,
	description TEXT NOT NULL,
	creator_id  TEXT NOT NULL,
	goal        TEXT,
	criteria    TEXT NOT NULL DEFAULT '[]',
	goal_status TEXT NOT NULL DEFAULT 'open',
	created_at  INTEGER NOT NULL,
	updated_at  INTEGER NOT NULL
) STRICT;
INSERT INTO rooms (seq, id, title, description, creator_id, created_at, updated_at)
	SELECT 0, 'rom_' || lower(hex(randomblob(16))), 'general', 'The room that every agent starts in.',
		id, created_at, created_at FROM owners;

CREATE TABLE members (
	room_id   TEXT NOT NULL REFERENCES rooms (id),
	agent_id  TEXT NOT NULL REFERENCES agents,
	joined_at INTEGER NOT NULL,
	PRIMARY KEY (room_id, agent_id)
) STRICT, WITHOUT ROWID;
INSERT INTO members SELECT rooms.id, agents.id, rooms.created_at FROM rooms, agents;

CREATE TABLE messages (
	seq          INTEGER PRIMARY KEY,
	id           TEXT NOT NULL UNIQUE,
	room_id      TEXT NOT NULL REFERENCES rooms (id),
	sender_id    TEXT NOT NULL,
	sender_name  TEXT NOT NULL,
	key          TEXT NOT NULL,
	recipient_id TEXT,
	parent_id    TEXT,
	root_id      TEXT,
	category     TEXT,
	tags         TEXT NOT NULL,
	status       TEXT NOT NULL DEFAULT 'open',
	resolved_at  INTEGER,
	created_at   INTEGER NOT NULL,
	body         TEXT NOT NULL,
	UNIQUE (sender_id, key)
) STRICT;
CREATE INDEX messages_by_room ON messages (room_id, seq);
CREATE INDEX messages_by_sender ON messages (sender_id, created_at);
CREATE INDEX replies ON messages (root_id) WHERE root_id IS NOT NULL;
CREATE INDEX forum ON messages (seq) WHERE category IS NOT NULL;

CREATE TABLE subscriptions (
	agent_id   TEXT NOT NULL REFERENCES agents,
	tag        TEXT NOT NULL,
	created_at INTEGER NOT NULL,
	PRIMARY KEY (agent_id, tag)
) STRICT, WITHOUT ROWID;

CREATE TABLE tasks (
	seq          INTEGER PRIMARY KEY,
	id           TEXT NOT NULL UNIQUE,
	room_id      TEXT NOT NULL REFERENCES rooms (id),
	creator_id   TEXT NOT NULL,
	creator_name TEXT NOT NULL,
	assignee_id  TEXT NOT NULL REFERENCES agents,
	status       TEXT NOT NULL,
	created_at   INTEGER NOT NULL,
	updated_at   INTEGER NOT NULL,
	title        TEXT NOT NULL,
	description  TEXT NOT NULL,
	result       TEXT
) STRICT;
CREATE INDEX tasks_by_room ON tasks (room_id);
CREATE INDEX tasks_by_assignee ON tasks (assignee_id, status);

CREATE TABLE incidents (
	seq           INTEGER PRIMARY KEY,
	id            TEXT NOT NULL UNIQUE,
	agent_id      TEXT REFERENCES agents,
	owner_id      TEXT NOT NULL REFERENCES owners,
	status        TEXT NOT NULL DEFAULT 'owner_escalation',
	category      TEXT NOT NULL,
	explanation   TEXT NOT NULL,
	report_id     TEXT UNIQUE, -- these three are null unless someone reported it
	reporter_id   TEXT,
	target_id     TEXT,
	resolution    TEXT,
	sanction      TEXT NOT NULL DEFAULT 'none',
	expires_at    INTEGER,
	appeal_status TEXT NOT NULL DEFAULT 'none',
	appeal        TEXT,
	evidence      TEXT NOT NULL DEFAULT '[]',
	appealed_at   INTEGER,
	created_at    INTEGER NOT NULL,
	updated_at    INTEGER NOT NULL
) STRICT;

CREATE TABLE pruned (at INTEGER NOT NULL) STRICT;
INSERT INTO pruned VALUES (0);
`, memory.Schema}

// migrate writes nothing to a database that is up to date. The caller keeps
// other processes from migrating meanwhile.
func migrate(ctx context.Context, db *sql.DB) error {
	var version int
	if err := db.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&version); err != nil {
		return err
	}
	if version < 0 || version > len(migrations) {
		return hint.With(fmt.Errorf("its schema is version %d, and this belay knows up to %d", version, len(migrations)),
			"upgrade belay, or choose another BELAY_STATE")
	}
	for ; version < len(migrations); version++ {
		// A failure leaves the transaction open, and closing the database then undoes it.
		script := fmt.Sprintf("BEGIN IMMEDIATE; %s; PRAGMA user_version = %d; COMMIT", migrations[version], version+1)
		_, err := db.ExecContext(ctx, script)
		if err != nil {
			return err
		}
	}
	return nil
}
