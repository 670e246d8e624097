package landing

import (
	"fmt"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
)

// BenchmarkLand compares a landing that has no check with git merge, for ten files in a large work tree.
func BenchmarkLand(b *testing.B) {
	s := newShop(b, "for d in $(seq 50); do mkdir $d; (cd $d; seq 100 | xargs touch); done")
	var landing, merging time.Duration
	for i := 0; b.Loop(); i++ {
		job := s.work("cart", "main", fmt.Sprintf("for d in $(seq 10); do echo %d >$d/1; done", i))
		began := time.Now()
		s.sh("git merge -q --no-ff --no-edit belay/cart")
		merging += time.Since(began)
		s.sh("git reset -q --hard HEAD^")
		began = time.Now()
		if got := s.Land(b.Context(), job); got.Outcome != run.LandingDone {
			b.Fatalf("got %+v", got)
		}
		landing += time.Since(began)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(landing.Seconds()*1000/float64(b.N), "ms/landing")
	b.ReportMetric(float64(landing)/float64(merging), "x-git-merge")
}
