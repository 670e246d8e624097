package policies

import (
	"fmt"
	"strconv"
	"strings"
)

// Size is an amount of memory as people type it: "512MB", "1.5 GiB" or "2g".
// Each unit is 1024 of the one below. It is a struct so that a bare number is an error.
type Size struct{ Bytes int64 }

const sizeUnits = "KMGT"

func (s Size) String() string {
	for i := len(sizeUnits); i > 0; i-- {
		if unit := int64(1) << (10 * i); s.Bytes > 0 && s.Bytes%unit == 0 {
			return fmt.Sprintf("%d%cB", s.Bytes/unit, sizeUnits[i-1])
		}
	}
	return "0"
}

// MarshalText returns a form that UnmarshalText reads.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a size, and rounds it up to whole KB.
func (s *Size) UnmarshalText(text []byte) error {
	t := strings.ToUpper(strings.Join(strings.Fields(string(text)), ""))
	if t == "0" {
		s.Bytes = 0
		return nil
	}
	t = strings.TrimSuffix(strings.TrimSuffix(t, "B"), "I")
	if i := strings.IndexAny(t, sizeUnits); i > 0 && i == len(t)-1 {
		n, err := strconv.ParseFloat(t[:i], 64)
		kb := n * float64(int64(1)<<(10*strings.IndexByte(sizeUnits, t[i])))
		if err == nil && kb >= 0 && kb < 1<<45 {
			s.Bytes = int64(kb+0.999) << 10
			return nil
		}
	}
	return fmt.Errorf(`%q is not a size: write it like "512MB" or "2GB"`, text)
}
