package queue

import (
	"crypto/rand"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// A record is what the journal keeps of an item.
type record struct {
	api.QueueItem
	Key string `json:"key,omitempty"`
	// Met are those of Needs that are not items, and had ended well when it was added.
	Met []string `json:"met,omitempty"`
	// Parts name the files of its payload.
	Parts []string `json:"parts"`
	// Asked is the request that last added or retried it.
	Asked string `json:"asked"`
	// Input and InputRequest are from Requeue, and outlast a Retry, which sets Retried.
	Input        []byte `json:"input,omitempty"`
	InputRequest string `json:"input_request,omitempty"`
	Retried      bool   `json:"retried,omitempty"`

	// Request, After and Started are those of its latest Job.
	Request string `json:"request,omitempty"`
	After   int    `json:"after,omitempty"`
	Started bool   `json:"started,omitempty"`
	// Repeats counts the times that the queue has put it back since it was asked for.
	Repeats int `json:"repeats,omitempty"`
	// Earlier is what its runs before the latest have cost.
	Earlier float64 `json:"earlier_usd,omitempty"`
}

// An item is a record, and what only this process knows of it.
type item struct {
	record
	// latest is the highest generation that Adopt was told of.
	latest int
	// unheard is set for an item that was found running, until its Launcher has said what it has cost.
	unheard bool
	// limited and unpriced are from its last Progress.
	limited, unpriced bool
}

func (r *record) cost() float64 {
	if r.CostUSD == nil {
		return 0
	}
	return *r.CostUSD
}

func (r *record) done() bool { return r.State == api.ItemEnded && r.Outcome == run.Done }

// in returns the record in another state, without what belonged to the last one.
func (r record) in(state api.ItemState) record {
	r.State = state
	r.Since = time.Now().UTC()
	r.Detail, r.Outcome, r.Why, r.Hint = "", "", "", ""
	return r
}

// running returns the record as that of a new job.
func (r record) running(request string) record {
	r = r.in(api.ItemRunning)
	r.Request = request
	r.After = r.Generation
	r.Started = false
	r.Earlier = r.cost()
	return r
}

// adopted returns the record as that of a run which someone else has started.
func (r record) adopted() record {
	r = r.running(rand.Text())
	r.Started = true
	r.Repeats = 0
	return r
}

// settings are the queue's own state.
type settings struct {
	Limit   int     `json:"limit"`
	Paused  bool    `json:"paused,omitempty"`
	MaxCost float64 `json:"max_cost_usd,omitempty"`
	// Offset is added to the cost of the present items to give what counts against MaxCost.
	Offset float64 `json:"offset_usd,omitempty"`
	// Unpriced means that something was spent under the cap which could not be counted.
	Unpriced bool `json:"unpriced,omitempty"`
	// Strikes counts the rate limits since an item last ended well, and NotBefore is the end of the latest pause.
	Strikes   int       `json:"strikes,omitempty"`
	NotBefore time.Time `json:"not_before,omitzero"`
}
