package door

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// allowList is a policy that allows one address of a server that the test has started.
type allowList struct {
	wait.Value[policies.Policy]
}

func (a *allowList) Current() (policies.Policy, <-chan struct{}) { return a.Watch() }
func (a *allowList) Network() policies.Network                   { return a.Get().Network }
func (a *allowList) ClosedByBudget(string, uint16) string        { return "" }
func (a *allowList) CheckCountable() error                       { return nil }

type rig struct {
	*testing.T
	door    *Door
	env     map[string]string
	policy  allowList
	journal *runlog.Journal
	shut    context.CancelFunc
	hooks   chan string
	spent   chan error
}

func newRig(t *testing.T) *rig {
	journal, openErr := runlog.Open(t.Context(), statedir.Run(t.TempDir()))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err := errors.Join(openErr, err); err != nil {
		t.Fatal(err)
	}
	journal.RecordOrLog(run.Created{})
	open, shut := context.WithCancel(t.Context())
	r := &rig{T: t, journal: journal, shut: shut, hooks: make(chan string, 10), spent: make(chan error, 10)}
	r.door, err = New(Config{
		Listener: listener, Open: open, Rules: &r.policy, Journal: journal,
		BudgetSpent: func(err error) { r.spent <- err },
	})
	if err != nil {
		t.Fatal(err)
	}
	r.env = r.door.Environment()
	var serving sync.WaitGroup
	serving.Go(func() {
		r.door.Serve(t.Context(), Handlers{
			Hook: func(event string, payload []byte) string {
				r.hooks <- event + " " + string(payload)
				return ""
			},
			Uptake: func(nonce []byte) bool { return string(nonce) == "right" },
			Hub:    http.NotFoundHandler(),
		})
	})
	t.Cleanup(func() {
		serving.Wait()
		_ = journal.Close()
	})
	return r
}

func (r *rig) expect(want int, proxy *url.URL, target, token, body string) {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, target, strings.NewReader(body))
	if err != nil {
		r.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		r.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		r.Errorf("%s answered %s, want %d", target, response.Status, want)
	}
}

func TestCallsNeedTheTokenAndOutliveTheNetwork(t *testing.T) {
	r := newRig(t)
	address, token := r.env[AddressVariable], r.env[TokenVariable]
	r.expect(http.StatusUnauthorized, nil, address+HookPath+"Stop", "wrong", "first")
	r.expect(http.StatusForbidden, nil, address+UptakePath, token, "wrong")
	r.expect(http.StatusNoContent, nil, address+UptakePath, token, "right")
	r.shut()
	r.expect(http.StatusNoContent, nil, address+HookPath+"Stop", token, "second")
	if len(r.hooks) != 1 || <-r.hooks != "Stop second" {
		t.Error("the handler did not get exactly the hook that had the token")
	}
}

func TestTheProxyNeedsThePasswordThePolicyAndAnOpenDoor(t *testing.T) {
	var reached atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) }))
	defer site.Close()
	r := newRig(t)
	proxy, parseErr := url.Parse(r.env["HTTP_PROXY"])
	rule, err := policies.ParseRule(site.Listener.Addr().String())
	if err := errors.Join(parseErr, err); err != nil {
		t.Fatal(err)
	}
	r.expect(http.StatusForbidden, proxy, site.URL, "", "")
	r.policy.Set(policies.Policy{Network: policies.Network{Allow: []policies.Rule{rule}}})
	r.expect(http.StatusOK, proxy, site.URL, "", "")
	r.expect(http.StatusProxyAuthRequired, &url.URL{Scheme: "http", Host: proxy.Host}, site.URL, "", "")
	r.shut()
	r.expect(http.StatusForbidden, proxy, site.URL, "", "")
	if n := reached.Load(); n != 1 {
		t.Errorf("the site was reached %d times", n)
	}
}

func TestLoweringTheBudgetBelowWhatIsSpentEndsTheRun(t *testing.T) {
	r := newRig(t)
	r.journal.RecordOrLog(run.TokensUsed{Usage: run.Usage{Input: 60, Output: 10}})
	r.policy.Set(policies.Policy{Budget: policies.Budget{Tokens: 100}})
	if left, err := r.door.models.tokensLeft(); left != 30 || err != nil || len(r.spent) > 0 {
		t.Fatalf("%d tokens are left: %v", left, err)
	}
	r.policy.Set(policies.Policy{Budget: policies.Budget{Tokens: 70}})
	if err := <-r.spent; !strings.Contains(err.Error(), "used 70 tokens") {
		t.Error(err)
	}
}

func TestAnAgentCannotFloodItsTrace(t *testing.T) {
	var events []run.Event
	record := func(e run.Event) { events = append(events, e) }
	tally := NewTally(record)
	for range 100 {
		tally.Count("")
	}
	tally.Finish()
	if last := events[len(events)-1].(run.CallCounts); len(events) != 16+2+1 || last.Messages != 100 {
		t.Errorf("%d totals were recorded, and the last is %+v", len(events), last)
	}
	refused := refusals{record: record, counts: map[string]int{}}
	for i := range 2 * maxRefusedTargets {
		refused.add(run.Refusal{Target: strconv.Itoa(i)})
	}
	if len(refused.counts) != maxRefusedTargets+1 || refused.counts["(others)"] != maxRefusedTargets {
		t.Errorf("%d targets are remembered", len(refused.counts))
	}
}
