package policies

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

// LedgerFile is the name of the ledger in a participant home.
const LedgerFile = "budget-ledger.json"

const (
	sendWindow = time.Hour
	timeWindow = 24 * time.Hour
	// maxUnlimited is how many sends are kept for a limit that may be set later.
	maxUnlimited = 500
)

// Ledger is what an identity has spent of its budget. Its JSON is the same as that of Olimpyx's own client,
// with times in milliseconds since 1970.
type Ledger struct {
	Sends []int64 `json:"sends"`
	// SendIDs names those of the Sends that belay made, so that a retry counts once.
	SendIDs map[string]int64 `json:"send_ids,omitempty"`
	History []span           `json:"session_history"`
}

type span struct {
	ID      string `json:"session_id"`
	Started int64  `json:"started_at"`
	Ended   int64  `json:"ended_at"`
}

// ParseLedger reads a LedgerFile, without what no longer counts at now. A
// session that Olimpyx's client was tracking becomes history, and so ages out.
func ParseLedger(data []byte, now time.Time) (Ledger, error) {
	var file struct {
		Ledger
		ID       string `json:"session_id"`
		Started  int64  `json:"session_started_at"`
		LastSeen int64  `json:"last_seen_at"`
	}
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &file); err != nil {
		return Ledger{}, fmt.Errorf("it is not a budget's ledger: %w", err)
	}
	l := file.Ledger
	if file.Started > 0 {
		l.History = append(l.History, span{file.ID, file.Started, file.LastSeen})
	}
	old := func(at int64, window time.Duration) bool { return at <= now.Add(-window).UnixMilli() }
	l.Sends = slices.DeleteFunc(append([]int64{}, l.Sends...), func(at int64) bool { return old(at, sendWindow) })
	l.History = slices.DeleteFunc(append([]span{}, l.History...), func(s span) bool { return old(s.Ended, timeWindow) })
	maps.DeleteFunc(l.SendIDs, func(_ string, at int64) bool { return old(at, sendWindow) })
	slices.Sort(l.Sends)
	return l, nil
}

// Send counts a message, and reports whether it is new: an id counts once. If
// the limit is reached it counts nothing, and says when there will be room.
func (l *Ledger) Send(id string, perHour int, now time.Time) (counted bool, err error) {
	if _, ok := l.SendIDs[id]; ok {
		return false, nil
	}
	if perHour > 0 && len(l.Sends) >= perHour {
		room := time.UnixMilli(l.Sends[len(l.Sends)-perHour]).Add(sendWindow)
		until := room.UTC().Format(time.RFC3339)
		return false, fmt.Errorf("the budget of %d messages an hour is spent until %s", perHour, until)
	}
	if perHour == 0 && len(l.Sends) >= maxUnlimited {
		maps.DeleteFunc(l.SendIDs, func(_ string, at int64) bool { return at <= l.Sends[0] })
		l.Sends = l.Sends[1:]
	}
	if l.SendIDs == nil {
		l.SendIDs = map[string]int64{}
	}
	l.Sends = append(l.Sends, now.UnixMilli())
	l.SendIDs[id] = now.UnixMilli()
	return true, nil
}

// Unsend takes back a message that was surely not posted.
func (l *Ledger) Unsend(id string) {
	if i := slices.Index(l.Sends, l.SendIDs[id]); i >= 0 {
		l.Sends = slices.Delete(l.Sends, i, i+1)
	}
	delete(l.SendIDs, id)
}

// Run records that a run lasts from one time to another. Recording a time in the future makes the run count
// even if it crashes.
func (l *Ledger) Run(id string, from, to time.Time) {
	l.History = slices.DeleteFunc(l.History, func(s span) bool { return s.ID == id })
	l.History = append(l.History, span{id, from.UnixMilli(), to.UnixMilli()})
}

// Spent adds up the runs of the last 24 hours, each in full, up to now.
func (l Ledger) Spent(now time.Time) (total time.Duration) {
	for _, s := range l.History {
		total += time.Duration(max(0, min(s.Ended, now.UnixMilli())-max(s.Started, 0))) * time.Millisecond
	}
	return total
}
