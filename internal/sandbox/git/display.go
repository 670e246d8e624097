package git

import "slices"

// A Display is how the operator likes a diff to be shown.
type Display struct {
	// Pager is a shell command, or empty for none. PagerSet means that a setting chose it.
	Pager    string
	PagerSet bool
	// NoPager and NoColour mean that a setting turns those off for a diff, whatever any variable says.
	NoPager, NoColour bool
}

// Display reads the operator's own config. It reads no repository's, and nothing that an agent could have written.
func (u User) Display() (d Display) {
	r := reader{User: u}
	var all []entry
	for _, path := range u.Configs {
		all = append(all, r.read(path, origin{applies: always})...)
	}
	all = applying(append(all, r.follow(u.fromVariables, origin{applies: always})...))
	last := func(keys ...string) (entry, bool) {
		for _, key := range keys {
			for _, e := range slices.Backward(all) {
				if e.key == key && e.applies == always && !e.planted {
					return e, true
				}
			}
		}
		return entry{}, false
	}
	isOff := func(e entry) bool {
		return !e.on() && slices.Contains([]string{"", "false", "no", "off", "0", "never"}, e.value)
	}
	if e, ok := last("core.pager"); ok {
		d.Pager, d.PagerSet = e.value, true
	}
	if e, ok := last("pager.diff"); ok && isOff(e) {
		d.NoPager = true
	} else if ok && !e.on() {
		d.Pager, d.PagerSet = e.value, true
	}
	if e, ok := last("color.diff", "color.ui"); ok {
		d.NoColour = isOff(e)
	}
	return d
}
