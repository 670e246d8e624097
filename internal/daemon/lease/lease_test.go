package lease

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/api"
)

var a, b = api.Holder{Name: "a", RunID: "a-1"}, api.Holder{Name: "b", RunID: "b-1"}

func newTable(t *testing.T) *Table {
	return &Table{Path: filepath.Join(t.TempDir(), "leases.json"), Live: func(api.Holder) bool { return true }}
}

func (t *Table) as(who api.Holder) api.LeaseClient {
	return func(_ context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) { return t.Serve(who, r) }
}

func TestRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newTable(t)
		for i, step := range []struct {
			after time.Duration
			who   api.Holder
			r     api.LeaseRequest
			want  string
		}{
			{0, a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: "café", TTL: time.Minute}, "[café a 1m0s]"},
			{0, b, api.LeaseRequest{Op: api.LeaseAcquire, Resource: " cafe\u0301\r\n"}, "held by a"},
			{0, api.Holder{Name: "a", RunID: "a-2"}, api.LeaseRequest{Op: api.LeaseRelease, Resource: "café"}, "held by a"},
			{0, b, api.LeaseRequest{Op: api.LeaseRenew, Resource: "café"}, "held by a"},
			{0, b, api.LeaseRequest{Op: api.LeaseRelease, Resource: "café", Force: true}, "only the operator"},
			{59 * time.Second, a, api.LeaseRequest{Op: api.LeaseRenew, Resource: "café", TTL: time.Minute}, "[café a 1m0s]"},
			{59 * time.Second, b, api.LeaseRequest{Op: api.LeaseAcquire, Resource: "api"}, "[api b 30m0s]"},
			{0, b, api.LeaseRequest{Op: api.LeaseList}, "[api b 30m0s café a 1s]"},
			{time.Second, a, api.LeaseRequest{Op: api.LeaseRenew, Resource: "café"}, "you hold no lease"},
			{0, api.OperatorHolder, api.LeaseRequest{Op: api.LeaseRelease, Resource: "api"}, "held by b"},
			{0, api.OperatorHolder, api.LeaseRequest{Op: api.LeaseRelease, Resource: "api", Force: true}, "[api b"},
			{0, b, api.LeaseRequest{Op: api.LeaseRelease, Resource: "api"}, "[]"},
			{0, a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: "x\x1b[2J"}, "visible characters"},
			{0, a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: strings.Repeat("x", 201)}, "1 to 200"},
			{0, a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: "ghp_" + strings.Repeat("aB3", 12)}, "secret"},
			{0, a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: "x", TTL: 25 * time.Hour}, "at most 24h"},
			{0, a, api.LeaseRequest{Op: "steal", Resource: "x"}, "no operation"},
			{0, a, api.LeaseRequest{Op: api.LeaseList}, "[]"},
		} {
			time.Sleep(step.after)
			leases, err := table.as(step.who).Do(t.Context(), step.r, 0)
			var rows []string
			for _, l := range leases {
				rows = append(rows, fmt.Sprint(l.Resource, " ", l.Name, " ", time.Until(l.Expires)))
			}
			got := fmt.Sprint(rows)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, step.want) {
				t.Errorf("step %d gave %q, want %q", i, got, step.want)
			}
		}
	})
}

func TestAWaiterGetsTheLeaseOnceItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, r, start := newTable(t), api.LeaseRequest{Op: api.LeaseAcquire, Resource: "db", TTL: 3 * time.Second}, time.Now()
		_, first := table.as(a).Do(t.Context(), r, 0)
		_, impatient := table.as(b).Do(t.Context(), r, time.Second)
		_, patient := table.as(b).Do(t.Context(), r, time.Minute)
		if took := time.Since(start); first != nil || impatient == nil || patient != nil || took < r.TTL || took > r.TTL+time.Second {
			t.Errorf("%v, %v, %v after %v", first, impatient, patient, took)
		}
	})
}

func TestOneOfManyGetsIt(t *testing.T) {
	table := newTable(t)
	var granted atomic.Int32
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			leases, _ := table.as(api.Holder{Name: "a", RunID: fmt.Sprint(i)}).Do(t.Context(), api.LeaseRequest{Op: api.LeaseAcquire, Resource: "db"}, 0)
			granted.Add(int32(len(leases)))
		})
	}
	if all.Wait(); granted.Load() != 1 {
		t.Errorf("%d were granted", granted.Load())
	}
}

func TestNothingIsGrantedWithoutTheFile(t *testing.T) {
	damaged, unwritable := newTable(t), newTable(t)
	unwritable.Path += "/missing"
	if err := os.WriteFile(damaged.Path, []byte("[{"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, table := range []*Table{damaged, unwritable} {
		if answer, err := table.Serve(a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: "db"}); err == nil || len(answer.Leases) > 0 {
			t.Errorf("%s gave %v, %v", table.Path, answer, err)
		}
	}
}

func TestTheLimit(t *testing.T) {
	table := newTable(t)
	for i := range maxHeld + 1 {
		if _, err := table.Serve(a, api.LeaseRequest{Op: api.LeaseAcquire, Resource: fmt.Sprint(i)}); (err != nil) != (i == maxHeld) {
			t.Fatalf("lease %d gave %v", i, err)
		}
	}
}
