package participant

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	recordVersion = 1
	// clockSlack covers the coarseness of file times.
	clockSlack = time.Second
)

var errRecordChanged = errors.New("another process has changed the record")

// A record is a session's write-ahead file. It is first written as an intent, before the hub is
// asked for a session, and then again with the session's id and token. The file's modification
// time is the last moment at which the hub can have seen a heartbeat.
type record struct {
	Version   int       `json:"version"`
	Key       string    `json:"key"`
	Server    string    `json:"server"`
	Home      string    `json:"home"`
	AgentID   string    `json:"agent_id"`
	CreatedAt time.Time `json:"created_at"`

	SessionID       string `json:"session_id,omitempty"`
	Token           string `json:"session_token,omitempty"`
	PresenceSeconds int    `json:"presence_timeout_seconds,omitempty"`
}

// readRecord returns the zero record with any error.
func readRecord(path string) (record, error) {
	var r record
	if err := atomicfile.ReadJSON(path, &r); err != nil {
		return record{}, err
	}
	if r.Version != recordVersion || r.Key == "" {
		return record{}, fmt.Errorf("%s is not a session record of version %d", path, recordVersion)
	}
	return r, nil
}

func (r record) endpoint() endpoint { return locate(r.Server, r.Home) }

func (r record) onlyIntent() bool { return r.Token == "" }

// endable reports whether any call can end the session.
func (r record) endable() bool { return !r.onlyIntent() || r.endpoint().embedded() }

// lapsed reports whether the hub has surely expired a session last seen then.
func (r record) lapsed(seen time.Time) bool {
	wait := seconds(r.PresenceSeconds, olimpyx.PresenceTimeout) + clockSlack
	if r.onlyIntent() {
		wait += requestTimeout // the request for the session was sent after the record was written
	}
	return time.Since(seen) > wait
}

// ifCurrent calls change if the file at path still has r's key, and locks out other
// processes meanwhile. A missing or unreadable file counts as the zero record.
func (r record) ifCurrent(path string, change func(current record) error) error {
	return flock.With(path+".lock", func() error {
		current, _ := readRecord(path)
		if current.Key != r.Key {
			return errRecordChanged
		}
		return change(current)
	})
}

// replace puts next in r's place, unless r has got a session since it was read.
func (r record) replace(path string, next record) error {
	return r.ifCurrent(path, func(current record) error {
		if current.SessionID != r.SessionID {
			return errRecordChanged
		}
		return atomicfile.WriteJSON(path, next)
	})
}

// touch records when the hub can last have seen the session. It ignores a failure,
// which must not prevent a heartbeat.
func (r record) touch(path string, seen time.Time) {
	_ = r.ifCurrent(path, func(record) error { return os.Chtimes(path, seen, seen) })
}

// discard removes the file. If it cannot, the next Finish comes to the same result.
func (r record) discard(path string) {
	_ = r.ifCurrent(path, func(record) error { return os.Remove(path) })
}
