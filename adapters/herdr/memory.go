package herdr

import (
	"sync"

	"github.com/belay/belay/adapters"
)

// memory is what an adapter has learnt since it was made. Another adapter can do without it.
type memory struct {
	// moved holds the new locator of a pane that lost its first, and rows a *sidebarRow. The key is the Spec's ID.
	moved, rows sync.Map
	// swept is the last workspace that markRestored went through. The lock of Open guards it.
	swept workspace
}

// workspace is one server's. Its id outlives a restart.
type workspace struct {
	server int
	id     string
}

// sidebarRow is the last report on a pane.
type sidebarRow struct {
	mu           sync.Mutex
	agent, state string
}

func (m *memory) locator(p adapters.Pane) string {
	if locator, ok := m.moved.Load(p.ID); ok {
		return locator.(string)
	}
	return p.Locator
}

func (m *memory) row(id string) *sidebarRow {
	row, _ := m.rows.LoadOrStore(id, new(sidebarRow))
	return row.(*sidebarRow)
}

func (m *memory) forget(id string) {
	m.moved.Delete(id)
	m.rows.Delete(id)
}
