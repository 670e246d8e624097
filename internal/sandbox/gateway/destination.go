package gateway

// A Destination is where the gateway sends one key.
type Destination struct {
	// Variable holds the key, and URLVariable can name another base URL for it.
	Variable, URLVariable string
	// Origin is the scheme and host of the base URL. Its path is left out, since it may hold a secret.
	Origin string
}

// Destinations says where a gateway that is configured with env sends each key.
func Destinations(env map[string]string) ([]Destination, error) {
	found, err := upstreams(env)
	var all []Destination
	for _, u := range found {
		for _, name := range u.keys {
			if u.real[name] != "" {
				all = append(all, Destination{name, u.urlVariable, u.base.Scheme + "://" + u.base.Host})
			}
		}
	}
	return all, err
}
