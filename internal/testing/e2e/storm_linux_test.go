package e2e

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/supervisor"
)

var (
	stormKills = flag.Int("storm-kills", 50, "how many processes TestKillStorm kills")
	stormQueue = flag.Bool("storm-queue", false, "aim every kill of TestKillStorm at queueing, undo and landing")
	stormSeed  = flag.Uint64("storm-seed", 1, "the seed of TestKillStorm")
)

// A storm is agents on every substrate, an operator at each, a backlog, and a killer.
type storm struct {
	*world
	seats []*stormSeat
	hub   *servedHub
	// mu guards done, which counts what the killers did by kind, and kills.
	mu    sync.Mutex
	done  map[string]int
	kills int
	// paused are the suspensions that have yet to end.
	paused sync.WaitGroup
}

// A stormSeat is one agent, and what its operator was told.
type stormSeat struct {
	name, substrate string
	args            []string
	// served means that its hub is the `belay hub serve`.
	served bool
	// owner is its `belay run`, on plain.
	owner     *exec.Cmd
	confirmed []string
}

func TestKillStorm(t *testing.T) {
	t.Parallel()
	s := &storm{world: newWorld(t), done: map[string]int{}}
	s.hub = s.serveHub()
	s.hub.logIn()
	for i, substrate := range []string{"tmux", "builtin", "herdr", "minimux", "plain", "tmux", "builtin"} {
		seat := &stormSeat{name: fmt.Sprint(substrate, i), substrate: substrate, served: i > 4}
		seat.args = slices.Concat(s.on(substrate), []string{"--restart", "always", "--dir", s.mkdir("project/" + seat.name)})
		if seat.served {
			seat.args = append(seat.args, "--identity", s.owner("enroll", seat.name))
		}
		if substrate == "plain" {
			seat.args = append(seat.args, s.fake("-stubborn")...)
		} else {
			seat.args = slices.Concat(seat.args, s.known("acks = true"), s.fake("-stubborn", "-box", "-hooks"))
		}
		s.seats = append(s.seats, seat)
	}
	if *stormQueue {
		s.seats = nil
	}
	backlog := s.newBacklog()
	raging, calm := context.WithCancel(t.Context())
	var operators sync.WaitGroup
	defer operators.Wait()
	defer calm()
	for i, seat := range s.seats {
		operators.Go(func() { s.operate(raging, seat, rand.New(rand.NewPCG(*stormSeed, uint64(i+1)))) })
	}
	for i := range stormClerks {
		operators.Go(func() { backlog.work(raging, i) })
	}
	for random := rand.New(rand.NewPCG(*stormSeed, 0)); !s.isOver(); {
		time.Sleep(time.Duration(random.ExpFloat64() * float64(150*time.Millisecond)))
		if len(s.seats) > 0 {
			s.strike(random)
		}
	}
	s.paused.Wait()
	calm()
	operators.Wait()
	backlog.checkAftermath()
	s.checkAftermath()
}

func (s *storm) isOver() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.kills >= *stormKills || s.Failed()
}

// count notes that something was "killed", "suspended", "refused" or "written".
func (s *storm) count(how, what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done[how+" "+what]++
	if how == "killed" {
		s.kills++
	}
}

func (s *storm) latest(seat *stormSeat) run.Facts {
	runs, _ := s.state.Agent(seat.name).Runs()
	if len(runs) == 0 {
		return run.Facts{}
	}
	f, _ := runlog.Read(runs[len(runs)-1])
	return f
}

// operate keeps an agent running and busy, and now and then stops it.
func (s *storm) operate(ctx context.Context, seat *stormSeat, random *rand.Rand) {
	for n := 0; ctx.Err() == nil; n++ {
		time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
		text := fmt.Sprintf("item-%s-%d.", seat.name, n)
		switch f, dice := s.latest(seat), random.IntN(20); {
		case f.Events == 0 || f.Ended != nil:
			s.revive(seat)
		case dice == 0:
			s.stopAndWatch(seat)
		case dice < 5:
			hub := "--local"
			if seat.served {
				hub = "--server=" + s.hub.url
			}
			s.try("owner", "message", hub, "--to", seat.name, text)
		default:
			// On plain, a prompt is only ever written.
			if s.try("send", seat.name, "--timeout", "3s", text).code == 0 && seat.substrate != "plain" {
				seat.confirmed = append(seat.confirmed, text)
			}
		}
	}
}

// revive starts an agent again, unless its restart policy is quicker.
func (s *storm) revive(seat *stormSeat) {
	if seat.substrate != "plain" {
		s.try(append([]string{"spawn", seat.name, "--no-wait"}, seat.args...)...)
		return
	}
	if seat.owner != nil {
		_, _ = seat.owner.Process.Kill(), seat.owner.Wait()
	}
	seat.owner = s.command(append([]string{"run", "--name", seat.name}, seat.args...)...)
	if _, err := seat.owner.StdinPipe(); err != nil || seat.owner.Start() != nil {
		s.Error("cannot start belay run")
	}
	time.Sleep(300 * time.Millisecond)
}

func (s *storm) stopAndWatch(seat *stormSeat) {
	r := s.try("stop", seat.name, "--grace", "200ms", "--json")
	if r.code != 0 {
		return
	}
	stopped := decode[supervisor.Status](s.world, r.stdout)
	if f := s.facts(seat.name, stopped.Generation); f.Keeper.Alive() || f.Tree.Init.Alive() {
		s.Errorf("%s runs on after its stop: %+v", seat.name, f)
	}
	time.Sleep(time.Second)
	if f := s.latest(seat); f.Generation > stopped.Generation {
		s.Errorf("%s was stopped at generation %d, and came back as %+v", seat.name, stopped.Generation, f.Created)
	}
}

// strike kills or suspends something.
func (s *storm) strike(random *rand.Rand) {
	seat := s.seats[random.IntN(len(s.seats))]
	f := s.latest(seat)
	victims := map[string]proc.ID{"keeper": f.Keeper, "init": f.Tree.Init}
	if f.Opened != nil && seat.substrate != "herdr" { // whose stand-in is this process
		victims["server"] = f.Opened.Server
	}
	if seat.substrate == "plain" {
		victims["server"] = f.Created.Owner
	}
	for _, p := range s.processes() {
		if p.PID == f.PID {
			victims["agent"] = p.ID
		} else if strings.Contains(p.command, supervisorCommand) {
			victims["supervisor"] = p.ID
		} else if strings.Contains(p.command, spareCommand) {
			victims["spare"] = p.ID
		}
	}
	victims["hub"], _ = proc.Find(s.hub.cmd.Process.Pid)
	kinds := []string{"agent", "agent", "keeper", "keeper", "init", "init", "pane", "server", "supervisor", "hub", "spare"}
	kind, suspend, pause := kinds[random.IntN(len(kinds))], random.IntN(4) == 0, time.Duration(random.IntN(1500))*time.Millisecond
	victim := victims[kind]
	switch {
	case kind == "pane":
		if seat.substrate != "tmux" || f.Pane == "" || s.start(s.program("tmux", "-N", "-S", s.state.Substrate("tmux")+"/tmux.sock", "kill-pane", "-t", f.Pane))().code != 0 {
			return
		}
	case !victim.Alive():
		return
	case suspend:
		s.count("suspended", kind)
		s.must(victim.Signal(syscall.SIGSTOP))
		s.paused.Go(func() {
			time.Sleep(pause)
			_ = victim.Signal(syscall.SIGCONT)
		})
		return
	default:
		s.must(victim.Kill(s.Context()))
	}
	s.count("killed", kind)
	if kind == "hub" {
		s.hub.restart()
	}
}

// stormItem finds a prompt or a message in what an agent took.
var stormItem = regexp.MustCompile(`item-\w+-\d+\.`)

func (s *storm) checkAftermath() {
	prompts, runs := 0, 0
	known := map[string]bool{}
	for _, seat := range s.seats {
		s.try("stop", seat.name, "--grace", "0")
		if seat.owner != nil {
			_, _ = seat.owner.Process.Kill(), seat.owner.Wait()
		}
	}
	s.eventually("every tree to be gone", func() bool { return len(s.tree()) == 0 })
	for _, seat := range s.seats {
		taken := map[string]int{}
		for _, item := range stormItem.FindAllString(s.file(seat.name+"/prompts.jsonl"), -1) {
			taken[item]++
		}
		for _, text := range seat.confirmed {
			if prompts++; taken[text] == 0 {
				s.Errorf("%s was confirmed, and is lost", text)
			}
		}
		// Inside an inbox prompt, a message that a kill left unacknowledged comes again.
		for line := range strings.Lines(s.file(seat.name + "/prompts.jsonl")) {
			if items := stormItem.FindAllString(line, -1); !strings.Contains(line, "[belay]") && (len(items) != 1 || taken[items[0]] != 1) {
				s.Errorf("%s took %s, which is doubled, glued or cut", seat.name, line)
			}
		}
		all, err := s.state.Agent(seat.name).Runs()
		s.must(err)
		for _, dir := range all {
			if f, err := runlog.Read(dir); err != nil || f.State != lifecycle.Ended || !f.TreeGone {
				s.Errorf("%s: %v: %+v", dir, err, f.Status)
			}
			runs++
			generation := fmt.Sprint("--generation=", dir.Generation())
			if r := s.try("verify", seat.name, generation); r.code != 0 {
				s.Errorf("%s%s", r.stderr, s.try("inspect", seat.name, "trace", generation).stdout)
			}
		}
		for _, e := range events[*run.Session](s.world, seat.name) {
			known[e.ID] = true
		}
	}
	// A session whose token never reached the disk can only expire.
	s.eventually("every session to be ended", func() bool {
		return s.embeddedHub().open() == 0 && !slices.ContainsFunc(s.storedHub(s.path("state/served-hub.db")).sessions(), func(e hubserver.Session) bool { return e.Live && known[e.ID] })
	})
	s.belay("shutdown")
	_, _ = s.hub.cmd.Process.Kill(), s.hub.cmd.Wait()
	// With no process there is no PTY either.
	s.checkNothingRuns()
	s.must(filepath.WalkDir(string(s.state), func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type() == fs.ModeSocket {
			s.Errorf("the socket %s is left", path)
		}
		return err
	}))
	for _, kind := range slices.Sorted(maps.Keys(s.done)) {
		s.Logf("%s: %d", kind, s.done[kind])
	}
	s.Logf("%d runs took %d confirmed prompts", runs, prompts)
}
