package controller

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/daemon/server"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `commit() { echo "$1" >"$1"; git add .; git -c user.name=A -c user.email=a@b commit -qm "$1"; }; `+script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func openRepo(t *testing.T, dir string) *git.Repo {
	repo := must(git.Store("").Open(dir))(t)
	t.Cleanup(repo.Close)
	return repo
}

func TestQueuedItemsStartFromTheProjectAndFromEachOthersWork(t *testing.T) {
	t.Parallel()
	r, ctx, top := newRig(t, longLease), t.Context(), t.TempDir()
	base := shell(t, top, `git init -q origin; cd origin; commit a; commit b; cd ..
		git clone -q --depth 1 "file://$PWD/origin" laptop; cp -r laptop pod; git -C laptop rev-parse HEAD`)
	laptop, pod := openRepo(t, top+"/laptop"), openRepo(t, top+"/pod")
	if err := transfer.SendProject(ctx, r.conn, laptop, "shop", base); err != nil {
		t.Fatal(err)
	}
	var batch api.QueueBatch
	for name, needs := range map[string][]string{"first": nil, "second": {"first"}} {
		q := request(name)
		q.Project, q.Clone = "shop", &spec.Clone{Repo: laptop.Top, Commit: base}
		if err := batch.Append(api.QueueOrder{Needs: needs}, must(api.PreparePod.Call(ctx, r.conn, q))(t), spec.Secrets{}); err != nil {
			t.Fatal(err)
		}
	}
	slices.SortFunc(batch.Items, func(a, b api.QueueOrder) int { return strings.Compare(a.Name, b.Name) })
	batch.Request = "one"
	must(api.QueueAdd.Call(ctx, r.conn, batch.QueueAddParams))(t)
	boot := func(name string) *simKeeper {
		k := r.keeperOf(r.await(name, "its pod", func(st run.Status) bool { return st.Node != "" }))
		if err := k.boot(); err != nil {
			t.Fatal(err)
		}
		return k
	}
	put := func(k *simKeeper, w run.Work, haves ...string) error {
		pack := must(transfer.Upload(ctx, k.conn, func(out io.Writer) error { return pod.Pack(ctx, out, []string{w.Commit}, haves) }))(t)
		_, err := podlink.PutWork.Call(ctx, k.conn, podlink.Work{Work: w, Pack: pack})
		return err
	}

	first := boot("first")
	made := run.Work{Base: base, Commit: shell(t, pod.Top, "commit c; commit d; git rev-parse HEAD")}
	if err := put(first, made, shell(t, pod.Top, "git rev-parse HEAD~")); err == nil {
		t.Error("work with a gap in its history was taken")
	}
	if err := errors.Join(put(first, made, base), first.record(run.WorkBrought{Work: made}), first.finish(exited)); err != nil {
		t.Fatal(err)
	}
	second := boot("second")
	if from := second.order.Recipe.Clone.From; !slices.Equal(from, []string{made.Commit}) || !slices.Equal(second.order.Shallow, []string{base}) {
		t.Errorf("the second item starts from %v, with the shallow commits %v", from, second.order.Shallow)
	}
	beneath := api.OwnerQuery{Except: "second", Commits: []string{base, made.Commit}}
	if o := must(api.PodOwner.Call(ctx, r.conn, beneath))(t); o.Owner != "first" {
		t.Errorf("the work beneath the second item is that of %+v", o)
	}
	must(transfer.FetchWork(ctx, r.conn, laptop, "shop", made))(t)
	if files := shell(t, laptop.Top, "git ls-tree --name-only "+made.Commit); files != "a\nb\nc\nd" {
		t.Errorf("the work that came back has %q", files)
	}

	// A trace that speaks of work which never arrived does not make the item a success.
	absent := run.Work{Base: base, Commit: strings.Repeat("1", 40)}
	if err := errors.Join(second.record(run.WorkBrought{Work: absent}), second.finish(exited)); err != nil {
		t.Fatal(err)
	}
	if st := r.awaitEnd("second"); st.Work.Brought() {
		t.Errorf("the work is %+v", st.Work)
	}
	r.checkReceipts("second")
}

func TestRequestsThatCannotWorkInAPod(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	for words, change := range map[string]func(*api.PodRequest){
		"no variable's value":     func(q *api.PodRequest) { q.Request.Env = []string{"KEY=secret"} },
		"no sandbox":              func(q *api.PodRequest) { q.Request.Rules.Sandbox.MaxLevel = policies.None },
		"a worktree":              func(q *api.PodRequest) { q.Request.Branch = "b" },
		"a Secret that belay has": func(q *api.PodRequest) { q.Keys = "database-password" },
		"does not have the commit": func(q *api.PodRequest) {
			q.Project, q.Clone = "../shop", &spec.Clone{Commit: strings.Repeat("1", 40)}
		},
		"hostPID": func(q *api.PodRequest) { q.Template = "spec: {hostPID: true}" },
	} {
		q := request("dev")
		change(&q)
		if _, err := r.trySpawn(q); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, and want %q", err, words)
		}
	}
	local := must(api.PreparePod.Call(t.Context(), r.conn, request("dev")))(t)
	local.Pod = nil
	_, err := api.Spawn.Call(t.Context(), r.conn, api.SpawnParams{Recipe: local})
	if err == nil || !strings.Contains(err.Error(), "runs no agent itself") {
		t.Errorf("an agent for the controller's own pod got %v", err)
	}
}

func TestKeysAreKeptWhileAnAgentCouldNeedThem(t *testing.T) {
	t.Parallel()
	r, ctx := newRig(t, longLease), t.Context()
	put := func(value string) string {
		return must(api.PutKeys.Call(ctx, r.conn, map[string]string{"KEY": value}))(t)
	}
	q := request("waiting")
	q.Keys = put("one")
	if put("one") != q.Keys || put("two") == q.Keys {
		t.Error("the same values, and only they, share a Secret")
	}
	must(api.PreparePod.Call(ctx, r.conn, q))(t)
	c := &controller{Config: Config{API: r.cluster}, Parts: server.Parts{Runs: runs.NewRegistry(nil)}}
	secrets := keySecrets{c: c, dir: filepath.Join(r.dir.Cluster(), "keys")}
	sweep := func(queued bool) []string {
		c.Queued = func(name string) bool { return queued && name == "waiting" }
		secrets.sweep(ctx, 0)
		_, left := r.cluster.names()
		return left
	}
	if left := sweep(true); !slices.Equal(left, []string{q.Keys}) {
		t.Errorf("with an item that waits, the Secrets are %v", left)
	}
	if left := sweep(false); len(left) > 0 {
		t.Errorf("with no agent, the Secrets are %v", left)
	}
}
