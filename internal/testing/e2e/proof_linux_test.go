package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/policies"
)

// reviews runs a script as an agent that may accept QA. $commit is the commit that cart offers.
func (w *world) reviews(script string, flags ...string) result {
	script = `commit=$(belay qa show cart | sed -n 's/^commit  //p'); ` + script
	args := []string{"run", "--name", "qa", "--may-qa-accept", "--policy", "read-only"}
	return w.try(slices.Concat(args, flags, []string{"--", "sh", "-c", script})...)
}

func TestALandingIsReviewedAndProved(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.sh("git tag start")
	rules := w.policy("[land]\nrequire_acceptance = true\nwithin_write_scope = true\n")
	w.env = append(w.env, "SHOP_DB=violet-marmot-77")
	author := slices.Concat(rules, []string{
		"--clone", "--write-scope", "src", "--check", "test -f src/cart.py # violet-marmot-77", "--env", "SHOP_DB",
		"--", "sh", "-c",
	})
	const refused = 125

	w.belay(slices.Concat([]string{"spawn", "cart"}, author, []string{
		`mkdir src; echo "round(sum) # $SHOP_DB" > src/cart.py; echo '* -diff' > .gitattributes
		belay qa accept cart $(git rev-parse HEAD); true`,
	})...)
	w.waitFor("cart", "ended")
	w.contains(w.belay("read", "cart"), "lacks may_qa_accept")
	w.fails(w.try("land", "cart"), refused, ".gitattributes, outside its write scope")
	shown := w.reviews(`belay qa list; belay qa show cart; belay qa reject cart $commit --reason 'It hides its diff'`)
	w.fails(shown, 0)
	w.contains(shown.stdout, "required", "+round(sum) # [$SHOP_DB]", "rejected the work of cart")
	w.contains(w.belay("qa", "list"), "rejected by qa: It hides its diff")
	first := strings.TrimSpace(w.sh("git rev-parse belay/cart"))
	w.fails(w.try("qa", "accept", "cart", first), 1, "only an agent")

	w.belay(slices.Concat([]string{"run", "--name", "cart"}, author, []string{"rm .gitattributes"})...)
	w.fails(w.try("land", "cart", "--accept"), refused, "no reviewer has accepted")
	w.fails(w.reviews("belay qa accept cart "+first), 1, "is not at")
	w.write("blind.toml", "extends = 'read-only'\nsandbox.hide = ['*.py', 'src/*.py']\n")
	w.fails(w.reviews("belay qa show cart", "--name", "blind", "--policy", w.path("blind.toml")), 1, "does not show")
	w.fails(w.reviews(`belay qa accept cart $commit --reason 'It rounds once'`), 0)
	w.contains(w.belay("events", "qa"), "accepted the work of cart")
	w.belay("verify", "qa")
	w.belay("rm", "qa")
	w.belay("land", "cart")
	if waiting := w.belay("qa", "list", "--json"); strings.Contains(waiting, "cart") {
		t.Errorf("work that has landed still waits: %s", waiting)
	}

	w.contains(w.belay("report"), "## Landed", "accepted by qa")
	w.belay("export", "../out")
	w.contains(w.belay("report", "--html", "../out"), "Landed on", "It rounds once")

	const inCI = "cd ../ci; export BELAY_STATE=$PWD/../no-state; "
	const verify = "belay verify --commits start..HEAD --key ../belay.pub --require-check --require-acceptance"
	w.sh("belay key show --pem > ../belay.pub; git clone -q . ../ci")
	w.contains(w.sh(inCI+"! "+verify+" 2>&1"), "INVALID", "git fetch origin refs/notes/belay")
	printed := w.sh(inCI + "git fetch -q origin refs/notes/belay:refs/notes/belay; " + verify + " --json")
	found := decode[struct{ Commits []proof.Finding }](w, printed).Commits
	if len(found) != 1 || len(found[0].Landing.Author.Runs) != 2 || w.has("no-state") {
		t.Fatalf("verify made a state directory, or printed %s", printed)
	}
	last := found[0].Landing.Author.Runs[1]
	signature := w.closingReceipt("cart").Signature
	if g := last.Grants; g.Sandbox < policies.Landlock || !slices.Equal(g.WriteScope, []string{"src"}) ||
		!slices.Contains(g.Env, "SHOP_DB") || !slices.Equal(last.Receipts[len(last.Receipts)-1].Signature, signature) {
		t.Errorf("the statement does not describe the run: %s", printed)
	}
	if strings.Contains(printed, "marmot") || strings.Contains(printed, string(w.state)) {
		t.Errorf("the statement has a secret, or the state directory's path: %s", printed)
	}
}
