package gateway

import "slices"

// URLVariables names the variables that decide the base URL of each API that env has a key for.
func URLVariables(env map[string]string) (names []string) {
	for _, a := range apis {
		if slices.ContainsFunc(a.keys, func(key string) bool { return env[key] != "" }) {
			names = slices.Concat(names, a.urlVariables, a.settings())
		}
	}
	return names
}

// AllURLVariables names the base URL variables of every API.
func AllURLVariables() (names []string) {
	for _, a := range apis {
		names = append(names, a.urlVariables...)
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
