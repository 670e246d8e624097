package keeper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// lockTimeout is how long the supervisor may take to hand the run over.
const lockTimeout = 2 * time.Minute

type keeper struct {
	dir     statedir.Run
	journal *runlog.Journal
	created run.Created
	recipe  spec.Resolved
	secrets spec.Secrets
	harness *harness.Harness
	// stderr is the caller's, for an agent on pipes. Descriptor 2 is the run's log.
	stderr *os.File

	// nonce is what the boot prompt asks the agent to return.
	nonce string
	// actions counts the declared actions that are under way.
	actions atomic.Int32

	rules    *rules
	stop     *stopper
	link     *link
	observer *observer
	queue    *delivery.Queue
	// presence and broker are nil until the identity is loaded.
	presence *presence
	broker   *hubproxy.Broker
	// box and stdio are nil until the sandbox stands, and running is closed once the agent runs.
	box     *confine.Box
	stdio   stdio
	running chan struct{}
	// guard is nil until the limits are applied.
	guard    *limits.Guard
	baseline run.Fingerprint
	// leaveRepos is nil until the agent's write paths are on record.
	leaveRepos func()

	tally tally
	// halted is done at the first stop signal.
	halted sync.Once

	// tasks end with the keeper. Nothing but the end of the run waits for them.
	tasks sync.WaitGroup
}

// Keep runs one run from its launch to its end.
func Keep(dir statedir.Run) error {
	runtime.GOMAXPROCS(1) // each processor has its own part-filled pages of heap
	stop := newStopper()
	signals := catchSignals()
	proc.SealInherited()
	_ = os.Unsetenv(crypt.Variable) // a substrate's may be stale, and the state directory knows better

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	k := &keeper{dir: dir, stop: stop, nonce: newNonce(), running: make(chan struct{})}
	if err := k.takeOver(ctx); err != nil {
		return fmt.Errorf("cannot keep %s: %w", dir, err)
	}
	defer k.journal.Close()
	if err := k.load(); err != nil {
		k.journal.Note(launchFailure(err))
		return nil
	}
	k.rules = newRules(k.journal, k.recipe, trust.Of(dir.Agent().State()), k.modelHosts())
	k.observer = newObserver(k.journal, k.harness, k.recipe)
	k.link = newLink(k)
	k.queue = k.newQueue()
	k.tasks.Go(func() { k.link.run(ctx) })
	k.tasks.Go(func() { k.watchSignals(ctx, signals) })
	k.tasks.Go(func() { k.economise(ctx) })
	k.watchHosts(ctx)

	k.live(ctx)

	cancel()
	k.tasks.Wait()
	if k.link.abandoned() && k.recipe.Substrate.Private() {
		return k.journal.Facts().Opened.Server.Signal(unix.SIGKILL) // no supervisor can find it now
	}
	return nil
}

// takeOver takes the run's lock, which the supervisor holds until the pane is on record.
func (k *keeper) takeOver(ctx context.Context) (err error) {
	if _, err := os.Stat(k.dir.Recipe()); err != nil {
		return errors.New("it is not a run: belay starts this command itself")
	}
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if k.journal, err = runlog.Open(ctx, k.dir); err != nil {
		return err
	}
	self, err := proc.Self()
	facts := k.journal.Facts()
	if err = errors.Join(err, k.journal.Damage()); err != nil {
		return err
	}
	if facts.Opened == nil || facts.Ended != nil || facts.Sandbox != nil {
		return errors.New("the run is not waiting for a keeper")
	}
	k.created = facts.Created
	if k.stderr, err = redirectStderr(k.dir.Log()); err != nil {
		return err
	}
	return k.journal.Record(run.Kept{Keeper: self})
}

// redirectStderr keeps the keeper's own words, a crash's too, off the agent's screen.
func redirectStderr(path string) (original *os.File, err error) {
	log, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	fd, err := unix.FcntlInt(2, unix.F_DUPFD_CLOEXEC, 3)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "stderr"), unix.Dup3(int(log.Fd()), 2, 0)
}

func (k *keeper) load() (err error) {
	if k.recipe, err = runlog.LoadRecipe(k.dir); err != nil {
		return err
	}
	if k.secrets, err = runlog.LoadSecrets(k.dir.Agent()); err != nil {
		return err
	}
	if err := k.adoptEnvironment(); err != nil {
		return err
	}
	if k.harness, err = harness.New(k.recipe.Harness); err != nil {
		return err
	}
	return k.checkBootPrompt()
}

// live launches the agent, waits for a reason to end, and ends the run.
func (k *keeper) live(ctx context.Context) {
	serving, stopServing := context.WithCancel(ctx)
	defer stopServing()
	var services sync.WaitGroup
	// The clocks stop with the run, so that none cuts off its last output to a slow reader.
	services.Go(func() { k.watchClocks(serving) })

	var end run.Ended
	if err := k.launch(serving, &services); err == nil {
		end = k.supervise()
	} else if order, ok := k.stop.current(); ok {
		end = run.Ended{Reason: order.reason, Error: order.why}
	} else {
		end = launchFailure(err)
	}
	k.finish(end, func() {
		stopServing()
		services.Wait()
		if k.leaveRepos != nil {
			k.leaveRepos()
		}
	})
}
