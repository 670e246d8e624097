package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/supervisor"
)

// bootReceipt returns one that passes the rules of the Sentinel Coordination Protocol's validator.
func (w *world) bootReceipt(name string) evidence.Boot {
	w.Helper()
	text := w.belay("receipt", name, "--json")
	flat := decode[map[string]any](w, text)
	required := strings.Fields("role authority_layer team terminal_locator branch cwd model_harness permission_mode reports_to evidence_path current_task")
	if flat["team"] != "A" {
		required = append(required, "parent_surface_ref")
		if column, ok := flat["column_index"].(float64); !ok || column < 0 || flat["staffed_by"] != "A/EXEC-PM" || flat["team_letter"] != flat["team"] {
			w.Errorf("its staffing is invalid:\n%s", text)
		}
	}
	for _, field := range required {
		if value, _ := flat[field].(string); strings.TrimSpace(value) == "" {
			w.Errorf("%s is %v", field, flat[field])
		}
	}
	implements, one := flat["may_implement"].(bool)
	accepts, other := flat["may_qa_accept"].(bool)
	if _, list := flat["write_scope"].([]any); !one || !other || implements && accepts || !list {
		w.Errorf("its authority is invalid:\n%s", text)
	}
	b := decode[evidence.Boot](w, text)
	for field := range flat {
		if b.Provenance[field] == "" && !slices.Contains([]string{"provenance", "public_key", "signature", "closing"}, field) {
			w.Errorf("%s has no provenance", field)
		}
	}
	return b
}

func (w *world) closingReceipt(name string) evidence.Closing {
	w.Helper()
	w.belay("verify", name)
	return decode[evidence.Closing](w, w.belay("receipt", name, "--closing"))
}

func TestReceiptOfABoot(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	policy := w.policy("min_tier = 3\n[sandbox]\nmax_level = 'landlock'\n[limits]\nprocesses = 500")
	st := w.spawn("a", w.on("tmux"), policy, []string{"--waive", "tier=a trial"}, w.fake())
	program, err := os.ReadFile(binary("fakeagent"))
	w.must(err)
	b := w.bootReceipt("a")
	if b.Role != "A/A" || b.Branch != "unavailable" || b.PID != st.PID || b.SessionID != st.SessionID || b.Locator != st.Pane || b.Waivers[0].Waiver != "a trial" ||
		b.ExecutableSHA256 != fmt.Sprintf("%x", sha256.Sum256(program)) || b.Capabilities.Recording != "" || b.KeeperCapabilities.Recording == "" {
		t.Errorf("%+v", b)
	}
	if box := b.Sandbox; !slices.Equal(box.Missing, st.Sandbox.Missing) || box.Strays != "sweep" || box.Processes != st.Limits.Processes {
		t.Errorf("%+v", box)
	}
	words := w.belay("receipt", "a")
	if w.contains(words, "Running for", "tier check was waived", "sandbox lacked: metadata"); strings.Count(words, "\n") > 24 {
		t.Errorf("it is more than a screen:\n%s", words)
	}
	w.fails(w.try("receipt", "a", "--closing"), 1, "no such receipt yet")
	w.fails(w.try("receipt", "a", "--generation", "2"), 1, "its latest is 1")

	w.spawn("stuck", w.on("builtin"), w.known(""), w.fake("-box", "-dialog", "0s"))
	w.waitFor("stuck", "blocked")
	if b := w.bootReceipt("stuck"); b.State != lifecycle.Blocked || b.Dialog == "" || b.LifecycleState == "BOOTSTRAPPED_IDLE" {
		t.Errorf("at a dialog: %+v", b)
	}
	w.contains(w.belay("report"), "## Problems\n\n- **stuck**: It is stuck at a dialog")
	w.spawn("own", w.on("builtin"), []string{"--", "sh", "-c", `printf '\033]7501;state=idle\033\\'; cat`})
	if claimed := w.bootReceipt("own").Provenance["state"]; claimed != evidence.Claimed || b.Provenance["state"] != evidence.Observed {
		t.Errorf("a state that the agent reported is %s, and one that belay saw %s", claimed, b.Provenance["state"])
	}
	w.belay("export", "../live")
	w.contains(w.belay("verify", "../live"), "it had not ended", "3 runs")
}

func TestReceiptOfASeatWhoseKeeperIsKilled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.spawnSpec(t, supervisor.Spec{
		Name: "dev", Seat: spec.Seat{Role: "C/DEV-2", MayImplement: true, WriteScope: []string{"web"}, Instructions: "Keep to web."}, Artifacts: []string{"web/*.txt"},
		Command: []string{"sh", "-c", `while read -r line; do case $line in *"belay uptake "*) nonce=${line##* };; go)
			belay uptake $nonce; echo 2 > api/code; git commit -qam x; echo hi > web/a.txt; touch '<b>'; echo "all done";; esac; done`},
	})
	w.eventually("the boot prompt", func() bool { return w.status("dev").Prompt != nil })
	if b := w.bootReceipt("dev"); b.Uptake != run.Unproven || b.Team != "C" || b.Head != strings.TrimSpace(w.sh("git rev-parse HEAD")) || b.PromptSHA256 != w.status("dev").Prompt.SHA256 {
		t.Errorf("%+v", b)
	}
	w.belay("send", "dev", "go")
	w.waitText("dev", "all done")
	if b := w.bootReceipt("dev"); b.Uptake != run.Proven {
		t.Errorf("after the nonce, uptake is %s", b.Uptake)
	}
	w.signal(w.status("dev").KeeperPID, syscall.SIGKILL)
	w.waitFor("dev", "ended")
	c := w.closingReceipt("dev")
	if c.EndReason != lifecycle.Killed || !c.TreeGone || !c.HubConfirmed || c.Deliveries[run.Submitted] != 2 || len(c.Recordings) != 1 ||
		fmt.Sprint(c.OutsideScope) != "[{<b> untracked} {api/code committed}]" || c.Artifacts[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte("hi\n"))) {
		t.Errorf("%+v", c)
	}
	w.contains(w.belay("report", "--html"), "its keeper died", "&lt;b&gt; (untracked)")

	// A restart adds to the trace that was signed.
	w.belay("restart", "dev")
	w.belay("verify", "dev", "--generation", "1")
	w.contains(w.belay("inspect", "dev", "recipe"), `"role": "C/DEV-2"`)
	w.contains(w.belay("inspect", "dev", "control", "--generation", "1"), "typing a prompt of 2 bytes")
	x := decode[supervisor.Excerpt](w, w.belay("inspect", "dev", "trace", "--generation", "1", "--limit", "2", "--json"))
	if x.Complete || !x.Ended || x.Omitted != x.Total-2 || x.Records[1].Kind != "held" {
		t.Errorf("%+v", x)
	}

	// Nothing that belay does later signs over what was tampered with.
	w.stop("dev", "--grace", "0")
	w.must(os.Remove(w.state.Agent("dev").Run(2).ClosingReceipt()))
	w.belay("shutdown")
	w.fails(w.try("receipt", "dev"), 1, "removed")
	w.fails(w.try("verify", "dev"), 1, "removed", "closing-receipt.json")
}

func TestReceiptFollowsTheHubsWordOnTheEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.realHub(fakehub.Options{})
	w.spawn("a", w.on("builtin"), h.flags, w.fake())
	h.server.SetDown(true)
	w.stop("a", "--grace", "0")
	if c := w.closingReceipt("a"); c.HubConfirmed || c.SessionState != run.SessionPending {
		t.Errorf("with the hub down: %+v", c)
	}
	h.server.SetDown(false)
	w.eventually("the hub's word", func() bool { return w.status("a").SessionState == run.SessionEnded })
	if c := w.closingReceipt("a"); !c.HubConfirmed {
		t.Errorf("with the hub back: %+v", c)
	}
}

func TestASupervisorSignsWhatTheLastOneAddedAsItWasKilled(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.fake())
	w.belay("restart", "a")
	w.belay("stop", "a")
	w.killTogether(w.processes)
	for generation := range 2 {
		dir := w.state.Agent("a").Run(generation + 1)
		journal, err := runlog.Open(t.Context(), dir)
		w.must(err)
		w.must(atomicfile.WriteJSON(dir.Unsigned(), journal.Mark()))
		w.must(journal.Record(run.Held{}))
		w.must(journal.Close())
	}
	w.fails(w.try("verify", "a"), 1, "comes after the last that was signed", "run belay status")
	w.belay("status")
	for _, generation := range []string{"1", "2"} {
		w.contains(w.belay("verify", "a", "--generation", generation), "intact")
	}
}

func TestReceiptKeysAreOutOfEverySandbox(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.mkdir("keys")
	public := strings.TrimSpace(w.belay("key", "new", "../keys/ci.key"))
	w.fails(w.try("key", "new", "../keys/ci.key"), 1, "exists")
	own, plain := w.belay("key", "show"), slices.Clone(w.env)
	w.env = append(w.env, "BELAY_SIGNING_KEY_FILE=../keys/ci.key")
	w.contains(w.belay("key", "show"), public)
	for _, level := range []string{"landlock", "full"} {
		policy := w.policy("[sandbox]\nmax_level = '" + level + "'")
		r := w.try("run", "--name", "a", policy[0], policy[1], "--", "sh", "-c", `echo "tried$BELAY_SIGNING_KEY_FILE"; cat ../keys/ci.key "$0"`, w.state.SigningKey())
		if r.stdout != "tried\n" || string(w.closingReceipt("a").PublicKey) != public {
			t.Errorf("at level %s: %+v", level, r)
		}
	}
	reader := append(append([]string{"run"}, w.policy("[sandbox]\nread = ['../keys']")...), "--", "true")
	w.fails(w.try(reader...), 125, "it holds the signing key")
	w.env = append(w.env, "BELAY_SIGNING_KEY_FILE=../policy.toml")
	w.fails(w.try("run", "--", "true"), 125, "not an unencrypted Ed25519 key", "belay key new")
	w.env = plain
	w.fails(w.try(reader...), 125, "it is the signing key of a")
	w.fails(w.try("verify", "a"), 1, "untrusted", public)
	w.fails(w.try("verify", "a", "--key", own), 1, "untrusted")
	w.belay("verify", "a", "--key", public)
}

func TestReportCoversSeveralHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	w.server("db").down.Store(true)
	web.try("run", "--name", "a", "--", "false")
	w.belay("run", "--name", "a", "--", "true")
	r := w.try("report", "--host", "web,db,local")
	w.fails(r, 1, "db")
	w.contains(r.stdout, "**db**: its agents are left out", `**a\@web**: Failed with exit code 1`, `| a\@local | A/A | Finished`)
}
