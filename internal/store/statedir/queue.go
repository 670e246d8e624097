package statedir

// Queue holds the queue's journal, and the launch settings and secrets of its items.
func (d Dir) Queue() string { return d.join("queue") }
