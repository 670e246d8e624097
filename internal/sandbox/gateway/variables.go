package gateway

import "slices"

// URLVariables names the base URL variable of each API that env has a key for.
func URLVariables(env map[string]string) (names []string) {
	for _, a := range apis {
		if slices.ContainsFunc(a.keys, func(key string) bool { return env[key] != "" }) {
			names = append(names, a.urlVariable)
		}
	}
	return names
}

// AllURLVariables names the base URL variable of every API.
func AllURLVariables() (names []string) {
	for _, a := range apis {
		names = append(names, a.urlVariable)
	}
	return names
}

// KeyVariables names the variables whose keys the gateway can hold.
func KeyVariables() (names []string) {
	for _, a := range apis {
		names = append(names, a.keys...)
	}
	return names
}
