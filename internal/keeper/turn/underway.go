package turn

// UnderWay reports whether a turn has begun and not ended. That includes the turn of a command.
func (t *Tracker) UnderWay() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.latest.underWay()
}
