package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// BenchmarkSetup times a first belay setup --yes, with go, npm, pip and cargo logged in to registries.
func BenchmarkSetup(b *testing.B) {
	w := ordinaryWorld(b)
	w.useRegistries()
	var times []time.Duration
	for range 9 {
		w.must(os.RemoveAll(w.path("home/.config/belay")))
		times = append(times, timed(func() { w.belay("setup", "--yes") }))
	}
	reportTimes(b, times)
}

// BenchmarkFirstGoTest compares a new agent's first go test, from its launch to its end, with a warm one outside. The
// test is run each time. The go command marks each entry that it uses and that is over an hour old, which an overlay
// must first copy, so "aged" starts from such a cache.
func BenchmarkFirstGoTest(b *testing.B) {
	w := ordinaryWorld(b)
	registries := w.useRegistries()
	w.write("project/go.mod", "module example.org/app\n")
	w.write("project/app_test.go", `package app
		import ("net/http/httptest"; "testing"; "example.org/dep")
		func TestApp(t *testing.T) { httptest.NewRecorder().WriteString(dep.Value) }`)
	const test = "go test -count=1 ./..."
	cold := w.program("/bin/sh", "-ec", "go get example.org/dep@v1.0.0; "+test)
	cold.Cancel, cold.WaitDelay = nil, 0 // on a busy machine it takes minutes
	w.fails(w.start(cold)(), 0)
	w.belay("setup", "--yes")
	registries.Downloads()
	for _, c := range []string{"full/fresh", "full/aged", "landlock/aged"} {
		b.Run(c, func(b *testing.B) {
			level, age, _ := strings.Cut(c, "/")
			policy := w.write("p.toml", "extends = 'default'\n"+at(level))
			var inside, outside []time.Duration
			for i := range 7 {
				w.sh(test)
				outside = append(outside, timed(func() { w.sh(test) }))
				if age == "aged" {
					w.sh("find ~/.cache/go-build -type f -exec touch -d '2 hours ago' {} +")
				}
				name := fmt.Sprint(level, age, i)
				inside = append(inside, timed(func() { w.belay("run", "--name", name, "--policy", policy, "--", "sh", "-c", test) }))
				w.belay("rm", name)
			}
			slices.Sort(outside)
			b.ReportMetric(float64(reportTimes(b, inside))/float64(outside[len(outside)/2]), "x-outside")
			if again := registries.Downloads(); len(again) > 0 {
				b.Errorf("the agents downloaded %q", again)
			}
		})
	}
}
