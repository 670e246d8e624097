package receipt

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
	"github.com/belay/belay/policies"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bootedRun writes a run whose agent has booted and has made the artifact out.txt. It signs no receipt.
func bootedRun(t *testing.T) (statedir.Run, *runlog.Journal) {
	work := fspath.Real(t.TempDir())
	must(t, os.WriteFile(filepath.Join(work, "out.txt"), []byte("the result"), 0o600))
	dir := statedir.Dir(fspath.Real(t.TempDir())).Agent("a").Run(1)
	must(t, os.MkdirAll(string(dir), 0o700))
	recipe := spec.Resolved{Version: spec.Version, Name: "a", Artifacts: []string{"*.txt"}}
	recipe.Sources.Given = policies.Default()
	recipe.View = spec.View{Dir: work, Write: []string{work}}
	must(t, atomicfile.WriteJSON(dir.Recipe(), recipe))
	digest, err := nolink.Sum(dir.Recipe(), MaxDocument)
	must(t, err)
	j, err := runlog.Open(t.Context(), dir)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	created := run.Created{Name: "a", Generation: 1, PaneID: "a-1", Recipe: digest.SHA256}
	created.Substrate.Capabilities = adapters.Capabilities{
		Send: adapters.Yes, ReadScreen: adapters.Yes, EnterProof: adapters.Yes,
	}
	must(t, j.Record(created))
	must(t, j.Record(run.Sandboxed{Report: run.SandboxReport{Level: policies.Full}}))
	must(t, j.Record(run.Launched{}))
	must(t, j.Record(run.Observed{State: lifecycle.Idle}))
	return dir, j
}

func closedRun(t *testing.T) (statedir.Run, *runlog.Journal) {
	dir, j := bootedRun(t)
	must(t, j.Record(run.Ended{Reason: lifecycle.Exited, ExitCode: new(0), TreeGone: true}))
	must(t, Close(dir))
	return dir, j
}

func wantDamage(t *testing.T, dir statedir.Run, trust Trust, want evidence.Damage) {
	t.Helper()
	_, err := Verify(dir, trust, false)
	if fault, ok := errors.AsType[*evidence.Fault](err); !ok || fault.Damage != want {
		t.Errorf("got %v, want the damage %q", err, want)
	}
}

func firstSegment(dir statedir.Run) string {
	segments, _ := trace.Segments(string(dir))
	return segments[0].Path
}

// changeByte changes the first byte of a text in a file.
func changeByte(t *testing.T, path, text string) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	i := bytes.Index(content, []byte(text))
	if i < 0 {
		t.Fatalf("%s does not hold %q", path, text)
	}
	content[i]++
	must(t, os.WriteFile(path, content, 0o600))
}

func TestALiveRunNeedsOnlyItsBootReceipt(t *testing.T) {
	dir, j := bootedRun(t)
	must(t, IssueBoot(dir))
	must(t, j.Record(run.Observed{State: lifecycle.Working}))
	checked, err := Verify(dir, nil, true)
	if err != nil || checked.Ended || checked.Signed != 4 || checked.Records != 5 {
		t.Errorf("got %+v and %v", checked, err)
	}
	wantDamage(t, dir, nil, evidence.Removed)
	if Close(dir) == nil {
		t.Error("a run that has not ended was closed")
	}
}

func TestAClosedRunVerifiesOnlyAgainstItsOwnKey(t *testing.T) {
	dir, _ := closedRun(t)
	key, err := sign.Choose("", dir.Agent().State().SigningKey())
	must(t, err)
	checked, err := Verify(dir, Trust{key.Public()}, false)
	if err != nil || !checked.Ended || checked.Signed != checked.Records || checked.Artifacts != 1 {
		t.Errorf("got %+v and %v", checked, err)
	}
	other, err := sign.Choose("", statedir.Dir(t.TempDir()).SigningKey())
	must(t, err)
	wantDamage(t, dir, Trust{other.Public()}, evidence.Untrusted)
}

func TestAChangedByteIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		path func(statedir.Run) string
		text string
	}{
		"boot receipt":    {statedir.Run.BootReceipt, "a-1"},
		"closing receipt": {statedir.Run.ClosingReceipt, "a-1"},
		"recipe":          {statedir.Run.Recipe, "txt"},
		"first record":    {firstSegment, "a-1"},
		"last record":     {firstSegment, "exited"},
		"artifact":        {func(dir statedir.Run) string { return filepath.Join(dir.Artifacts(), "out.txt") }, "result"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, _ := closedRun(t)
			changeByte(t, c.path(dir), c.text)
			wantDamage(t, dir, nil, evidence.Altered)
		})
	}
}

func TestAnAmendedReceiptCoversTheNewRecord(t *testing.T) {
	dir, j := closedRun(t)
	before := j.Mark()
	must(t, j.Record(run.Session{ID: "s", State: run.SessionEnded}))
	wantDamage(t, dir, nil, evidence.Added)
	must(t, resign(dir, before, j))
	e, err := Gather(dir, nil)
	must(t, err)
	if e.Fault != nil || !e.Closing.HubConfirmed || e.Closing.Trace != j.Mark() {
		t.Errorf("the fault is %v, and the receipt %+v", e.Fault, e.Closing.Header)
	}
}

// killAmendment leaves what a supervisor would that is killed after it has added some late records.
func killAmendment(dir statedir.Run, j *runlog.Journal, late ...run.Event) {
	var killed sync.WaitGroup
	killed.Go(func() {
		AppendAndResign(dir, j, func(j *runlog.Journal) {
			for _, e := range late {
				j.RecordOrLog(e)
			}
			runtime.Goexit()
		})
	})
	killed.Wait()
}

func TestDamageAfterAKilledAmendmentIsNotSignedOver(t *testing.T) {
	for want, damage := range map[evidence.Damage]func(t *testing.T, segment string){
		evidence.Altered: func(t *testing.T, segment string) { changeByte(t, segment, `0,"tree_gone"`) },
		evidence.CutOff: func(t *testing.T, segment string) {
			records, err := os.ReadFile(segment)
			must(t, err)
			lastStart := bytes.LastIndexByte(bytes.TrimSpace(records), '\n') + 1
			must(t, os.Truncate(segment, int64(lastStart)))
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			dir, j := closedRun(t)
			killAmendment(dir, j)
			must(t, j.Close())
			damage(t, firstSegment(dir))

			j, err := runlog.Open(t.Context(), dir)
			must(t, err)
			AppendAndResign(dir, j, func(*runlog.Journal) {})
			must(t, j.Close())
			wantDamage(t, dir, nil, want)
		})
	}
}

func TestLateRecordsAreSignedOnceTheKeyIsBack(t *testing.T) {
	dir, j := closedRun(t)
	keyFile := dir.Agent().State().SigningKey()
	must(t, os.Rename(keyFile, keyFile+".away"))
	AppendAndResign(dir, j, func(j *runlog.Journal) { j.RecordOrLog(run.Held{}) })
	synctest.Test(t, func(t *testing.T) { wantDamage(t, dir, nil, evidence.Added) })

	must(t, os.Rename(keyFile+".away", keyFile))
	AppendAndResign(dir, j, func(*runlog.Journal) {})
	_, err := Verify(dir, nil, false)
	must(t, err)
}

func TestTheRecordsOfAKilledAmendmentAreSignedByTheNext(t *testing.T) {
	dir, j := closedRun(t)
	killAmendment(dir, j, run.Held{})
	synctest.Test(t, func(t *testing.T) { wantDamage(t, dir, nil, evidence.Added) })

	AppendAndResign(dir, runlog.Unwritable(errors.New("no key")), func(*runlog.Journal) {})
	AppendAndResign(dir, j, func(*runlog.Journal) {})
	if checked, err := Verify(dir, nil, false); err != nil || checked.Signed != j.Mark().Seq {
		t.Errorf("%d of %d records are signed: %v", checked.Signed, j.Mark().Seq, err)
	}
	must(t, j.Record(run.Held{}))
	AppendAndResign(dir, j, func(*runlog.Journal) {})
	wantDamage(t, dir, nil, evidence.Added)
}

func TestGatherWaitsForAnAmendmentThatIsUnderWay(t *testing.T) {
	dir, j := closedRun(t)
	synctest.Test(t, func(t *testing.T) {
		gathered := make(chan evidence.Evidence)
		AppendAndResign(dir, j, func(j *runlog.Journal) {
			j.RecordOrLog(run.Held{})
			go func() {
				e, _ := Gather(dir, nil)
				gathered <- e
			}()
			synctest.Wait()
		})
		if e := <-gathered; e.Fault != nil || e.Closing.Trace != j.Mark() {
			t.Errorf("got the fault %v, and a receipt up to %v of %v", e.Fault, e.Closing.Trace, j.Mark())
		}
	})
}

func TestAmendDoesNotSignOverARecordThatSomeoneElseAdded(t *testing.T) {
	dir, j := closedRun(t)
	must(t, j.Record(run.Held{}))
	AppendAndResign(dir, j, func(j *runlog.Journal) { must(t, j.Record(run.Session{ID: "s", State: run.SessionEnded})) })
	wantDamage(t, dir, nil, evidence.Added)
}

func TestAnAlteredBootReceiptIsNotSignedOver(t *testing.T) {
	dir, _ := bootedRun(t)
	must(t, IssueBoot(dir))
	changeByte(t, dir.BootReceipt(), "a-1")
	if IssueBoot(dir) == nil {
		t.Error("the receipt was issued again")
	}
	wantDamage(t, dir, nil, evidence.Altered)
}
