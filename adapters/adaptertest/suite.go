package adaptertest

import (
	"testing"

	"github.com/belay/belay/adapters"
)

// Run checks an adapter against the contract, as far as its Probe claims.
//
// Each case calls setup for a fresh state. Every call of the function that
// setup returns gives another adapter on that state, as a restarted supervisor
// would have. A case ends by closing its panes and calling Shutdown.
func Run(t *testing.T, setup func(t *testing.T) (newAdapter func() adapters.Adapter)) {
	for _, c := range []struct {
		name string
		run  func(*fixture)
	}{
		{"Unclaimed", unclaimed},
		{"Argv", argv},
		{"Size", size},
		{"MissingProgram", missingProgram},
		{"Send", send},
		{"SecondAdapter", secondAdapter},
		{"Close", closePane},
		{"CloseByID", closeByID},
		{"Shutdown", shutdown},
		{"Read", read},
		{"ReadUnicode", readUnicode},
		{"Watch", func(f *fixture) { watch(f, nil) }},
		{"WatchWithHints", func(f *fixture) { watch(f, make(chan struct{}, 1)) }},
		{"WatchEnds", watchEnds},
		{"Record", record},
		{"Attach", attach},
		{"AttachReadOnly", attachReadOnly},
		{"AttachEnds", attachEnds},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, setup(t))) })
	}
}
