package api

import (
	"encoding/json"
	"time"
)

// An Event is a record of a run's trace, with the run that it belongs to.
type Event struct {
	Time time.Time `json:"time"`
	// Host is set when the events of several hosts are listed together.
	Host       string `json:"host,omitempty"`
	Agent      string `json:"agent"`
	Generation int    `json:"generation"`
	Seq        uint64 `json:"seq"`
	// Kind is the kind of the record, or "damaged" where the rest of a trace cannot be read.
	Kind string `json:"kind"`
	// Text is one line for a person, and is safe to print.
	Text string          `json:"text"`
	Data json.RawMessage `json:"data,omitempty"`
}

// EventQuery selects events. The zero value selects all events so far. Its field names are sent between hosts.
type EventQuery struct {
	// Names are the agents, which need not exist yet. No names means all agents.
	Names []string
	// Since leaves out older events.
	Since time.Time
	// Follow waits for new events until a shutdown or the end of the context, and then gives those that remain.
	Follow bool
	// Reached, if set, makes Follow keep trying a host that is out of reach. It is called
	// with the reason when an outage begins, and with nil when it is over.
	Reached func(error) `json:"-"`
}

// RunQuery selects runs. The zero value selects every generation of every agent.
// Its field names are sent between hosts.
type RunQuery struct {
	// Names are the agents, which need not exist. No names means all agents.
	Names []string
	// Generation, if not zero, selects only that generation.
	Generation int
	// Latest selects only the current generation.
	Latest bool
	// Since leaves out the runs that had ended by then.
	Since time.Time
	// Work asks for each run's turns, diff and cost as well. An earlier belay leaves them out.
	Work bool `json:",omitempty"`
}

// An Excerpt holds the latest records of a run, and says what it leaves out.
type Excerpt struct {
	// Complete means that Records holds every record, and that the trace is undamaged.
	Complete bool `json:"complete"`
	Total    int  `json:"total"`
	Omitted  int  `json:"omitted"`
	// Pruned is how many records, of any kind, the run's trace has lost to its limits. They are not in Total.
	Pruned uint64 `json:"pruned"`
	// Ended is false while more records can come.
	Ended bool `json:"ended"`
	// Damage says why the trace could not be read past Total.
	Damage  string  `json:"damage,omitempty"`
	Records []Event `json:"records"`
}
