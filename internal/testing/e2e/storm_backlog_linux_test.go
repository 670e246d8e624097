package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// stormClerks is how many items are under way at once. The queue has one slot fewer, so that some wait.
const stormClerks = 3

// A stormBacklog is the part of a storm that takes items through the queue, an undo and a landing.
type stormBacklog struct {
	// world is the storm's, with the repository as its directory.
	*world
	storm *storm
	// ledger is a folder outside the clones, where each prompt leaves a line whenever it is carried out.
	ledger, policy string

	mu    sync.Mutex
	items []*stormWork
}

// stormWork is one item, and what its operator did with it.
type stormWork struct {
	name string
	// asked is how often each prompt may be carried out, by the line that it leaves in the ledger.
	asked map[string]int
	// files are those that are to land.
	files []string
	// writtenInNoTurn means that the second file came before any new turn, since the keeper was killed as it typed.
	writtenInNoTurn bool
}

// stormEdits is the user's uncommitted work, as git status shows it.
const stormEdits = " M README\nA  staged\n?? untracked\n"

func (s *storm) newBacklog() *stormBacklog {
	w := *s.world
	w.dir = s.mkdir("shop")
	b := &stormBacklog{world: &w, storm: s, ledger: s.mkdir("ledger")}
	b.policy = s.write("backlog-policy.toml", fmt.Sprintf("[sandbox]\nwrite = ['.', %q]\n", b.ledger))
	b.backlogRepo()
	b.sh("git tag start; echo mine | tee README staged untracked; git add staged")
	b.belay("queue", "limit", fmt.Sprint(stormClerks-1))
	return b
}

// work takes one item after another to main. It finishes the last one once the storm is over.
func (b *stormBacklog) work(raging context.Context, number int) {
	c := &stormClerk{stormBacklog: b, raging: raging, took: map[string]time.Duration{}}
	c.random = rand.New(rand.NewPCG(*stormSeed, uint64(100+number)))
	for n := 0; raging.Err() == nil; n++ {
		c.item = &stormWork{name: fmt.Sprintf("w%d-%d", number, n), asked: map[string]int{}}
		b.mu.Lock()
		b.items = append(b.items, c.item)
		b.mu.Unlock()
		undoes, squashes := c.random.IntN(3) > 0, c.random.IntN(2) == 0
		c.enqueue()
		turn := c.askForMore()
		if undoes {
			c.undo(turn)
		}
		c.land(squashes)
	}
}

// prompt returns a line of shell that writes a file, and then says so in the ledger.
func (c *stormClerk) prompt(file, mark string) string {
	return fmt.Sprintf("echo %s > %[1]s; echo %s >> %s/%s", file, mark, c.ledger, c.item.name)
}

// carriedOut counts the ledger's lines for a prompt.
func (b *stormBacklog) carriedOut(item *stormWork, mark string) int {
	text, _ := os.ReadFile(b.ledger + "/" + item.name)
	return strings.Count(string(text), mark+"\n")
}

// enqueue adds the item, and has it run until it is done.
func (c *stormClerk) enqueue() {
	name, file := c.item.name, c.item.name+".first"
	c.item.asked["first"], c.item.files = 1, []string{file}
	add := []string{
		"queue", "add", name, "--substrate", "builtin", "--policy", c.policy, "--check", "test -s " + file,
		"--prompt", c.prompt(file, "first"),
	}
	c.until("add", func() bool {
		added := c.amidKills("add", slices.Concat(add, lineRunner)...)
		listed := c.isListed()
		if added.code == 0 && !listed {
			c.Fatalf("%s was added, and is lost", name)
		}
		c.last = added
		return listed
	})
	c.until("the first turn", func() bool {
		if c.awaitEnd() == run.Done && c.carriedOut(c.item, "first") > 0 {
			return true
		}
		c.checkKept(file, "first")
		c.item.asked["first"]++
		c.last = c.try("queue", "retry", name)
		return false
	})
	c.checkKept(file, "first")
}

func (c *stormClerk) isListed() (listed bool) {
	c.until("the list", func() bool {
		c.last = c.try("queue", "list", "--json")
		return c.last.code == 0
	})
	items := decode[supervisor.QueueListing](c.world, c.last.stdout).Items
	return slices.ContainsFunc(items, func(it supervisor.QueueItem) bool { return it.Name == c.item.name })
}

// awaitEnd waits until the item neither waits nor runs.
func (c *stormClerk) awaitEnd() run.Outcome {
	c.until("the item's end", func() bool {
		r := c.amidKills("queue", "queue", "wait", c.item.name, "--json")
		return r.code >= 0 && r.stdout != ""
	})
	return decode[supervisor.QueueListing](c.world, c.last.stdout).Items[0].Outcome
}

// checkKept wants a file that was written to be on the ended item's branch, unless its status says why it is not.
func (c *stormClerk) checkKept(file, mark string) {
	if c.carriedOut(c.item, mark) == 0 || c.onBranch(file) {
		return
	}
	c.until("the status", func() bool {
		c.last = c.try("status", c.item.name, "--json")
		return c.last.code == 0
	})
	st := decode[supervisor.Overview](c.world, c.last.stdout).Agents[0]
	if st.Work == nil || st.Work.Error == "" {
		c.Fatalf("%s was written, is not on the branch, and nothing says so: %s", file, c.last.stdout)
	}
}

func (c *stormClerk) onBranch(file string) bool {
	return c.start(c.program("git", "cat-file", "-e", "belay/"+c.item.name+":"+file))().code == 0
}

// askForMore resumes the item for a second file, and returns the first turn that may have written it.
func (c *stormClerk) askForMore() (turn int) {
	name, file := c.item.name, c.item.name+".second"
	c.until("the result", func() bool {
		c.last = c.try("result", name, "--json")
		return c.last.stdout != ""
	})
	turn = decode[run.TurnResult](c.world, c.last.stdout).Turn + 1
	c.until("the second turn", func() bool {
		mark := fmt.Sprint("second", len(c.item.asked))
		c.item.asked[mark] = 1
		send := []string{"send", name, "--wait", "--id", name + mark, c.prompt(file, mark)}
		sent := c.amidKills("send", send...)
		if sent.code < 0 { // an operator whose command was killed repeats it
			sent = c.amidKills("send", send...)
		}
		if sent.code == 0 && c.carriedOut(c.item, mark) == 0 {
			c.Fatalf("%s answered %s, and did not carry it out: %+v", name, mark, sent)
		}
		if strings.Contains(sent.stderr, "was refused") || strings.Contains(sent.stderr, "did not get the prompt") {
			c.item.asked[mark] = 0
		}
		outcome := c.awaitEnd()
		c.checkKept(file, mark)
		isNew := func(e *run.TurnStarted) bool { return e.Turn >= turn }
		if c.onBranch(file) && !slices.ContainsFunc(events[*run.TurnStarted](c.world, name), isNew) {
			c.item.writtenInNoTurn = true
			c.storm.count("written", "in no turn")
		}
		c.last = sent
		return outcome == run.Done && c.carriedOut(c.item, mark) > 0
	})
	c.item.files = append(c.item.files, file)
	return turn
}

func (c *stormClerk) undo(turn int) {
	name := c.item.name
	c.until("undo", func() bool {
		return c.amidKills("undo", "undo", name, "--turn", fmt.Sprint(turn)).code == 0 || c.hasNoCopyToUndoTo()
	})
	if c.last.code != 0 {
		c.storm.count("refused", "undo")
		return // so both files are to land
	}
	if !c.onBranch(name+".first") || c.onBranch(name+".second") != c.item.writtenInNoTurn {
		c.Fatalf("after %+v, belay/%s has:\n%s%s", c.last, name, c.sh("git ls-tree --name-only belay/"+name),
			c.try("inspect", name, "trace", "--limit", "0").stdout)
	}
	if !c.item.writtenInNoTurn {
		c.item.files = c.item.files[:1]
	}
}

// hasNoCopyToUndoTo reports whether an undo was rightly refused, because a kill had kept earlier work from coming back.
func (c *stormClerk) hasNoCopyToUndoTo() bool {
	if !strings.Contains(c.last.stderr, "has no copy of its work before turn") {
		return false
	}
	isCause := func(e *run.WorkBrought) bool { return e.Error != "" && strings.Contains(c.last.stderr, e.Error) }
	return slices.ContainsFunc(events[*run.WorkBrought](c.world, c.item.name), isCause)
}

func (c *stormClerk) land(squash bool) {
	c.until("land", func() bool {
		r := c.amidKills("land", "land", c.item.name, fmt.Sprint("--squash=", squash))
		// This holds at once, before anything has mended what the kill left.
		c.sh(`head=$(git rev-parse main); test $head = $(git rev-parse start) || git notes --ref belay list $head`)
		return r.code == 0
	})
}

func (b *stormBacklog) checkAftermath() {
	if b.Failed() {
		return
	}
	want := []string{"README"}
	for _, item := range b.items {
		want = append(want, item.files...)
		for mark, asked := range item.asked {
			if n := b.carriedOut(item, mark); n > asked {
				b.Errorf("%s carried out its %s prompt %d times, and may %d times", item.name, mark, n, asked)
			}
		}
		if st := b.status(item.name); st.Landed == nil {
			b.Errorf("%s has landed, and its status is %+v", item.name, st)
		}
	}
	slices.Sort(want)
	b.wantPrinted("git ls-tree --name-only main", strings.Join(want, " "))
	landings := b.verifiedLandings("start..main")
	if listed := decode[supervisor.QueueListing](b.world, b.belay("queue", "list", "--json")); len(landings) != len(b.items) ||
		listed.Done != len(b.items) || listed.Total() != len(b.items) {
		b.Errorf("%d items gave %d landings, and the queue %+v", len(b.items), len(landings), listed)
	}
	if got := b.sh("git status --porcelain; cat README staged untracked"); got != stormEdits+"mine\nmine\nmine\n" {
		b.Errorf("the user's work tree has:\n%s", got)
	}
	b.wantPrinted("git fsck --strict --no-dangling --no-progress; find .git -name '*.lock'", "")
	b.Logf("%d items landed", len(b.items))
}
