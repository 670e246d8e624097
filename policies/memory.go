package policies

import "slices"

// Memory is what an agent may do with memories, beyond reading its personal ones.
type Memory struct {
	// ReadShared allows reading what is global, or shared with the agent.
	ReadShared bool `toml:"read_shared" json:"read_shared"`
	// Write allows changes. Share and Delete each need it too.
	Write bool `toml:"write" json:"write"`
	// Share allows writing what other agents can read.
	Share bool `toml:"share" json:"share"`
	// Delete allows erasing what the agent itself wrote.
	Delete bool `toml:"delete" json:"delete"`
}

func (m Memory) intersect(o Memory) Memory {
	return Memory{m.ReadShared && o.ReadShared, m.Write && o.Write, m.Share && o.Share, m.Delete && o.Delete}
}

func (m Memory) diff(next Memory) []Change {
	return slices.Concat(
		value("memory.read_shared", m.ReadShared, next.ReadShared),
		value("memory.write", m.Write, next.Write),
		value("memory.share", m.Share, next.Share),
		value("memory.delete", m.Delete, next.Delete),
	)
}
