package egress

// Connected returns the "host:port" of each connection that is open.
func (g *Gate) Connected() (targets []string) {
	for key := range g.conns.Range {
		targets = append(targets, key.(*conn).route.target)
	}
	return targets
}
