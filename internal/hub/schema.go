package hub

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/belay/belay/internal/hint"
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
`}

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
		err := transact(ctx, db, nil, func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", migrations[version], version+1))
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
