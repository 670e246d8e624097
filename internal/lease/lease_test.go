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
)

var a, b = Holder{"a", "a-1"}, Holder{"b", "b-1"}

func newTable(t *testing.T) *Table {
	return &Table{Path: filepath.Join(t.TempDir(), "leases.json"), Live: func(Holder) bool { return true }}
}

func (t *Table) as(who Holder) Client {
	return func(_ context.Context, r Request) (Answer, error) { return t.Serve(who, r) }
}

func TestRules(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newTable(t)
		for i, step := range []struct {
			after time.Duration
			who   Holder
			r     Request
			want  string
		}{
			{0, a, Request{Op: Acquire, Resource: "café", TTL: time.Minute}, "[café a 1m0s]"},
			{0, b, Request{Op: Acquire, Resource: " cafe\u0301\r\n"}, "held by a"},
			{0, Holder{"a", "a-2"}, Request{Op: Release, Resource: "café"}, "held by a"},
			{0, b, Request{Op: Renew, Resource: "café"}, "held by a"},
			{0, b, Request{Op: Release, Resource: "café", Force: true}, "only the operator"},
			{59 * time.Second, a, Request{Op: Renew, Resource: "café", TTL: time.Minute}, "[café a 1m0s]"},
			{59 * time.Second, b, Request{Op: Acquire, Resource: "api"}, "[api b 30m0s]"},
			{0, b, Request{Op: List}, "[api b 30m0s café a 1s]"},
			{time.Second, a, Request{Op: Renew, Resource: "café"}, "you hold no lease"},
			{0, Operator, Request{Op: Release, Resource: "api"}, "held by b"},
			{0, Operator, Request{Op: Release, Resource: "api", Force: true}, "[api b"},
			{0, b, Request{Op: Release, Resource: "api"}, "[]"},
			{0, a, Request{Op: Acquire, Resource: "x\x1b[2J"}, "visible characters"},
			{0, a, Request{Op: Acquire, Resource: strings.Repeat("x", 201)}, "1 to 200"},
			{0, a, Request{Op: Acquire, Resource: "ghp_" + strings.Repeat("aB3", 12)}, "secret"},
			{0, a, Request{Op: Acquire, Resource: "x", TTL: 25 * time.Hour}, "at most 24h"},
			{0, a, Request{Op: "steal", Resource: "x"}, "no operation"},
			{0, a, Request{Op: List}, "[]"},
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
		table, r, start := newTable(t), Request{Op: Acquire, Resource: "db", TTL: 3 * time.Second}, time.Now()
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
			leases, _ := table.as(Holder{"a", fmt.Sprint(i)}).Do(t.Context(), Request{Op: Acquire, Resource: "db"}, 0)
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
		if answer, err := table.Serve(a, Request{Op: Acquire, Resource: "db"}); err == nil || len(answer.Leases) > 0 {
			t.Errorf("%s gave %v, %v", table.Path, answer, err)
		}
	}
}

func TestTheLimit(t *testing.T) {
	table := newTable(t)
	for i := range maxHeld + 1 {
		if _, err := table.Serve(a, Request{Op: Acquire, Resource: fmt.Sprint(i)}); (err != nil) != (i == maxHeld) {
			t.Fatalf("lease %d gave %v", i, err)
		}
	}
}
