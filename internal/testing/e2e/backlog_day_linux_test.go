package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

const shopBacklog = `# This week

- [ ] Add a coupon field
  - one coupon an order
- [x] Open the shop
- [ ] Rename price to unit_price
- [ ] Name the shop in the README

## If there is time

1. Add a search page
2. Describe our returns
3. Add a sitemap
`

// shopWork is what the mock model has an agent run for each prompt. The first pattern that matches counts.
var shopWork = [][2]string{
	{`(git merge --no-edit \w+)`, `git commit -qam Hours; $1; echo "Corner Shop, open daily" > README; git commit -qam "Keep both"`},
	{`the tax is wrong`, `echo 20 > tax`},
	{`Fix the rounding in the cart`, `echo half-even > cart; git commit -qam "Round half to even"`},
	{`Also cover negative totals`, `echo "grep -q half-even cart" > tests/negative`},
	{`Add a coupon field`, `echo coupon > coupon`},
	{`Rename price to unit_price`, `sed -i s/price/unit_price/ lib tests/lib`},
	{`Name the shop in the README`, `echo "Corner Shop" > README`},
	{`Add a search page`, `echo search > search`},
	{`Describe our returns`, `echo returns > returns`},
	{`Add a sitemap`, `echo sitemap > sitemap`},
	{`Charge the tax`, `echo 2 > tax`},
	{`Give our opening hours`, `echo "shop, open daily" > README`},
	{`Print an invoice`, `echo ". ./lib; price" > tests/invoice`},
}

// laterPrompts has the start of each item's second prompt.
var laterPrompts = map[string]string{
	"cart": "Also cover negative totals", "tax": "The check of your work failed", "hours": "Your work could not land",
}

// shopModels are the default models of the CLIs, with made-up dollars for a million tokens in and out.
var shopModels = map[string]struct {
	name    string
	in, out float64
}{"claude": {"claude-opus-5-6", 5, 25}, "codex": {"gpt-6.3-astra", 2, 8}}

// TestADayWithBelay types the README's day, with real claude and codex, in a queue of ten items.
func TestADayWithBelay(t *testing.T) {
	t.Parallel()
	both := realCLI{name: claude.name, env: slices.Concat(anthropicEnv, openAIEnv)}
	withCLI(t, both, "and-codex", func(w *world) {
		testenv.Program(w.TB, "codex")
		testenv.Program(w.TB, "make")
		w.openShop()
		for _, line := range w.readmeDay() {
			w.typeLine(line)
		}
		w.wantPrinted("cat cart; ls tests; git status --porcelain", "half-even lib negative tax")
		queue := decode[supervisor.QueueListing](w, w.belay("queue", "list", "--json"))
		if most := w.mostAtOnce(queue.Items); queue.Done != 10 || queue.Total() != 10 || most != 3 {
			w.Fatalf("%d ran at once, of %+v", most, queue)
		}
		if r := w.turnResult("tax"); r.Attempt != 2 || !r.Check.Passed {
			w.Errorf("tax ended with %+v", r)
		}

		w.landTheRest(queue.Items)
		const files = "Makefile README backlog.md cart coupon lib returns search sitemap tax tests/lib tests/negative tests/tax"
		w.wantPrinted("git ls-files; cat README tax; git status --porcelain; make -s test", files+" Corner Shop 20")

		// The conflict goes back to its agent, and the item that no longer fits is thrown away.
		w.sh("belay land hours --hand-back || { belay queue wait && belay land hours; }; belay discard invoice")
		w.wantPrinted("git ls-files; cat README; git status --porcelain", files+" Corner Shop, open daily")

		ci, key := w.freshClone(), strings.TrimSpace(w.belay("key", "show"))
		landings := ci.verifiedLandings("start..HEAD", "--key", key)
		ci.sh("git -c user.name=N -c user.email=n@example.org commit -q --allow-empty -m 'By hand'")
		ci.fails(ci.try("verify", "--commits", "start..HEAD", "--key", key), 1, "1 of 10 commits")
		if len(landings) != 9 {
			w.Errorf("the landings are %q", slices.Sorted(maps.Keys(landings)))
		}
		for _, item := range queue.Items {
			if item.Name != "invoice" {
				w.checkStatement(item, landings[item.Name])
			}
		}
	})
}

// openShop makes ~/shop a project with tests and a backlog, and the world's directory.
func (w *world) openShop() {
	w.dir = w.mkdir("home/shop")
	w.backlogRepo()
	for name, text := range map[string]string{
		"Makefile":   "test:\n\t@for t in tests/*; do sh -e $$t || exit 1; done\n",
		"lib":        "price() { echo 3; }\n",
		"cart":       "down\n",
		"tests/lib":  ". ./lib; price > /dev/null\n",
		"tests/tax":  "test ! -e tax || grep -qx 20 tax || { echo the tax is wrong; exit 1; }\n",
		"backlog.md": shopBacklog,
	} {
		w.write("home/shop/"+name, text)
	}
	w.sh("git add .; git commit -qm 'Open the shop'; git tag start")
	commands, err := json.Marshal(shopWork)
	w.must(err)
	w.must(os.WriteFile(filepath.Join(filepath.Dir(w.mockLog), "commands.json"), commands, 0o600))
	var prices string
	for _, m := range shopModels {
		prices += fmt.Sprintf("[%q]\ninput = %g\noutput = %g\n", m.name, m.in, m.out)
	}
	w.write(pricesFile, prices)
}

// readmeDay returns the lines of the README's day, without their comments.
func (w *world) readmeDay() (lines []string) {
	page, err := os.ReadFile("../../../README.md")
	w.must(err)
	_, rest, _ := strings.Cut(string(page), "\n## A day with belay\n")
	_, rest, _ = strings.Cut(rest, "```sh\n")
	block, _, found := strings.Cut(rest, "```")
	if !found {
		w.Fatal("the README has no day")
	}
	for line := range strings.Lines(block) {
		line, _, _ = strings.Cut(line, " # ")
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// typeLine runs a line of the day. A command that wants a person gets a terminal.
func (w *world) typeLine(line string) {
	switch line {
	case "belay setup":
		w.answerOnTerminal("setup", "[y/N]", "y\n")
	case "belay login claude": // the line offers a key instead, and the world has one
	case "belay top":
		w.sh(`belay queue add tax --check 'make test' --attempts 2 --prompt 'Charge the tax' -- claude
			belay queue add hours --check 'make test' --prompt 'Give our opening hours in the README' -- claude
			belay queue add invoice --check 'make test' --prompt 'Print an invoice' -- claude`)
		for _, item := range decode[supervisor.QueueListing](w, w.belay("queue", "list", "--json")).Items {
			w.awaitQueue(0, item.Name) // one by one, since all of them can outlast a command on a busy machine
		}
		w.answerOnTerminal("top", "cart", "q")
	default:
		w.sh(line)
	}
}

func (w *world) answerOnTerminal(command, shows, keys string) {
	s := w.onTerminal(command)
	w.eventually("belay "+command+" to show "+shows, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(string(s.shown), shows)
	})
	s.press(keys)
	s.wait()
}

// mostAtOnce reads from the traces how many of the items' first runs overlapped.
func (w *world) mostAtOnce(items []supervisor.QueueItem) (most int) {
	var runs []run.Facts
	for _, item := range items {
		runs = append(runs, w.facts(item.Name, 1))
	}
	for _, f := range runs {
		n := 0
		for _, other := range runs {
			if !other.StartedAt.After(f.StartedAt) && other.Since.After(f.StartedAt) {
				n++
			}
		}
		most = max(most, n)
	}
	return most
}

// landTheRest lands every item in one command, with the two that cannot land in the middle.
func (w *world) landTheRest(items []supervisor.QueueItem) {
	var names []string
	for _, item := range items {
		names = append(names, item.Name)
	}
	r := w.try(slices.Concat([]string{"land", "--json"}, names[:4], []string{"hours", "invoice"}, names[4:8])...)
	w.fails(r, run.ExitConflict)
	var outcomes []string
	for _, l := range decode[[]supervisor.Landing](w, r.stdout) {
		outcomes = append(outcomes, string(l.Outcome))
	}
	const want = "already_landed landed landed landed conflict check_failed landed landed landed landed"
	if strings.Join(outcomes, " ") != want {
		w.Fatalf("want %s, got %s", want, r.stdout)
	}
}

// freshClone pushes main and its notes, and returns another machine with a clone of them and no state.
func (w *world) freshClone() *world {
	w.sh(`git init -q --bare -b main ../origin.git; git remote add origin "$HOME/origin.git"
		git push -q --tags origin main refs/notes/belay`)
	other := newWorld(w.TB)
	other.sh("git clone -q " + w.home + "/origin.git .; git fetch -q origin refs/notes/belay:refs/notes/belay")
	other.fails(other.try("verify", "--commits", "start..main"), 1, "no key")
	return other
}

// verifiedLandings verifies a range of checked landings, and returns them by their author, who may have only one.
func (w *world) verifiedLandings(commits string, flags ...string) map[string]*evidence.Landing {
	w.Helper()
	out := w.belay(append([]string{"verify", "--commits", commits, "--require-check", "--json"}, flags...)...)
	landings := map[string]*evidence.Landing{}
	for _, f := range decode[struct{ Commits []proof.Finding }](w, out).Commits {
		if landings[f.Landing.Author.Agent] != nil {
			w.Errorf("%s has landed twice", f.Landing.Author.Agent)
		}
		landings[f.Landing.Author.Agent] = f.Landing
	}
	return landings
}

// checkStatement holds a statement's model and cost against the mock's own log.
func (w *world) checkStatement(item supervisor.QueueItem, l *evidence.Landing) {
	model := shopModels[item.Harness]
	if l == nil || l.Check.Command != "make test" || !slices.Contains(l.Author.Models(), model.name) || l.Author.CostUSD == nil {
		w.Fatalf("%s, by %s, has the statement %+v", item.Name, item.Harness, l)
	}
	prompts := []string{item.Title, laterPrompts[item.Name]}
	// claude asks for a title too, in a call that names no item and that the run's end can cut off.
	turns, titles := 0.0, []float64{0}
	for _, call := range w.modelCalls() {
		usd := (float64(call.Usage.Input)*model.in + float64(call.Usage.Output)*model.out) / 1e6
		if call.Tools == 0 {
			titles = append(titles, usd)
		} else if slices.ContainsFunc(prompts, func(p string) bool { return p != "" && strings.HasPrefix(call.Head, p) }) {
			turns += usd
		}
	}
	cost := *l.Author.CostUSD
	if turns == 0 || !slices.ContainsFunc(titles, func(title float64) bool { return math.Abs(turns+title-cost) < 1e-7 }) {
		w.Errorf("%s's statement says $%g. Its turns cost $%g, and a title one of %g", item.Name, cost, turns, titles)
	}
}
