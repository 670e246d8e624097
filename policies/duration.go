package policies

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time as people type it: "90s", "1h30m", "1h 30m" or
// "2d". It is a struct so that a bare number is an error, not nanoseconds.
type Duration struct{ time.Duration }

func (d Duration) String() string {
	text := d.Duration.String()
	for _, unit := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, unit) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// MarshalText returns a form that UnmarshalText reads.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads a duration that is not negative.
func (d *Duration) UnmarshalText(text []byte) error {
	bad := fmt.Errorf(`%q is not a duration: write it like "90s", "1h30m" or "2d"`, text)
	s := strings.ToLower(strings.Join(strings.Fields(string(text)), ""))
	var total time.Duration
	if days, rest, ok := strings.Cut(s, "d"); ok {
		n, err := strconv.ParseFloat(days, 64)
		if err != nil || !(n >= 0 && n <= 36500) {
			return bad
		}
		total = time.Duration(n * float64(24*time.Hour))
		s = "0s" + rest
	}
	rest, err := time.ParseDuration(s)
	if err != nil || rest < 0 || total+rest < 0 {
		return bad
	}
	d.Duration = total + rest
	return nil
}
