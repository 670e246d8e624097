package retention

import (
	"testing"
	"time"
)

func TestExcess(t *testing.T) {
	now := time.Now()
	var items []item
	for i, name := range "aBcdE" { // 5 to 1 days old; a capital is needed
		items = append(items, item{path: string(name), size: 10, changed: now.Add(time.Duration(i-5) * day), needed: name < 'a'})
	}
	for _, c := range []struct {
		size int64
		age  time.Duration
		want string
	}{{0, 0, ""}, {50, 5 * day, ""}, {49, 0, "a"}, {30, 0, "ac"}, {1, 0, "acd"}, {0, 2 * day, "ac"}, {45, 2 * day, "ac"}, {0, time.Second, "acd"}} {
		var l Limit
		l.Size.Bytes, l.Age.Duration = c.size, c.age
		got := ""
		for _, it := range l.excess(items, now) {
			got += it.path
		}
		if got != c.want {
			t.Errorf("%d bytes and %v: %q go, want %q", c.size, c.age, got, c.want)
		}
	}
}
