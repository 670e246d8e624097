package trust

// Tainted reports whether an agent could have written a path or a link on the way to it, or still can: because a
// live run can write it, or because it lies in one of the real paths in aboutToShare.
func (l Ledger) Tainted(path string, aboutToShare ...string) bool {
	return l.replaceable(path, aboutToShare)
}
