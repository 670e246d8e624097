package gateway

import "github.com/belay/belay/internal/model/run"

// A Charge is the tokens that one model spent on a call. No token is in two of its fields.
type Charge struct {
	// Model is the name in the reply, or else in the request. It may be empty.
	Model string
	// Input leaves out what was read from the cache or written to it.
	Input      int64
	CacheRead  int64
	CacheWrite int64
	// Output includes reasoning.
	Output int64
	// Estimated means that the reply left out a count, which was worked out from the size of the text.
	Estimated bool
}

func (c Charge) allInput() int64 { return c.Input + c.CacheRead + c.CacheWrite }

// A Bill is what one call cost. It has several charges if the API ran several steps for the call.
type Bill []Charge

// Total adds up the charges.
func (b Bill) Total() (total run.Usage) {
	for _, c := range b {
		total.Input += c.allInput()
		total.Output += c.Output
	}
	return total
}
