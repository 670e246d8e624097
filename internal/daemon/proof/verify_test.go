package proof

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/secure-systems-lab/go-securesystemslib/dsse"
	"github.com/secure-systems-lab/go-securesystemslib/signerverifier"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error()+" "+hint.Of(err), part) {
			t.Errorf("got the error %v (%s), want one with %q", err, hint.Of(err), part)
		}
	}
}

func TestAFreshCloneVerifiesWithOnlyThePublicKey(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, "--object-format="+format)
			first, second := p.land(anyone(), "a", passed()), p.land(anyone(), "b", nil)
			p.git("gc", "-q", "--prune=now")
			p.git("fsck", "--strict")

			c := p.clone()
			_, err := c.verify(p.root + "..main")
			wantError(t, err, "2 of 2 commits", fetchNotes)
			c.fetchNotes()
			found, err := c.verify("origin/main~2..HEAD")
			if err != nil || len(found) != 2 || found[0].Commit != second || found[1].Commit != first {
				t.Fatalf("got %+v, %v", found, err)
			}
			if got := found[1].Landing.Summary(); got != `by cart (m, $0.50); check "make test" passed` {
				t.Errorf("the summary is %s", got)
			}
			keys := []evidence.PublicKey{newKey(t).Public(), p.key.Public()}
			_, err = Verify(t.Context(), c.repo, p.root+"..", Demands{Keys: keys, Check: true})
			wantError(t, err, "1 of 2 commits")
			_, err = Verify(t.Context(), c.repo, p.root+"..", Demands{Keys: keys, Acceptance: true})
			wantError(t, err, "2 of 2 commits")
			_, err = Verify(t.Context(), c.repo, p.root+"..", Demands{Keys: keys[:1]})
			wantError(t, err, "2 of 2 commits", "--key")
			_, err = Verify(t.Context(), c.repo, p.root+"..", Demands{})
			wantError(t, err, "2 of 2 commits")
			_, err = c.verify("main")
			wantError(t, err, "1 of 3 commits", "made by hand")
		})
	}
}

func TestAnIndependentDSSEImplementationAcceptsTheNote(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	commit := p.land(anyone(), "a", passed())
	var e dsse.Envelope
	if err := json.Unmarshal([]byte(p.git("notes", "--ref", "belay", "show", commit)), &e); err != nil {
		t.Fatal(err)
	}
	check := func(key sign.Key) error {
		verifier := must(signerverifier.NewED25519SignerVerifierFromSSLibKey(must(signerverifier.LoadKey(key.PublicPEM()))))
		_, err := must(dsse.NewEnvelopeVerifier(verifier)).Verify(t.Context(), &e)
		return err
	}
	if own, other := check(p.key), check(newKey(t)); own != nil || other == nil {
		t.Errorf("with its own key: %v; with another: %v", own, other)
	}
	// These names are those of in-toto's specification, and so are spelt out here.
	want := fmt.Sprintf(`{"_type":"https://in-toto.io/Statement/v1","subject":[`+
		`{"name":"refs/heads/main","digest":{"gitCommit":%q}},{"name":"tree","digest":{"gitTree":%q}}],"predicateType":`,
		commit, p.git("rev-parse", "main^{tree}"))
	payload := string(must(e.DecodeB64Payload()))
	if e.PayloadType != "application/vnd.in-toto+json" || !strings.HasPrefix(payload, want) {
		t.Errorf("the payload of type %s is %s", e.PayloadType, payload)
	}
}

func TestVerifyRefusesWhatWasNotSigned(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	earlier := p.land(anyone(), "a", passed())
	commit := p.land(anyone(), "b", passed())
	note := func(of string) string { return p.git("notes", "--ref", "belay", "show", of) + "\n" }
	genuine := note(commit)
	var e evidence.Envelope
	if err := json.Unmarshal([]byte(genuine), &e); err != nil {
		t.Fatal(err)
	}
	line := func(e evidence.Envelope) string { return string(must(json.Marshal(e))) + "\n" }
	resigned := func(key sign.Key, edit func(*evidence.Statement)) string {
		s, _, _ := open(e, []evidence.PublicKey{p.key.Public()})
		s.Predicate.PublicKey = key.Public()
		edit(&s)
		return line(must(key.Envelope(e.PayloadType, must(json.Marshal(s)))))
	}
	altered := e
	altered.Payload = bytes.Replace(e.Payload, []byte("make test"), []byte("make best"), 1)
	foreign := resigned(newKey(t), func(*evidence.Statement) {})
	short := e
	short.Signatures = []evidence.EnvelopeSignature{{Sig: make([]byte, ed25519.SignatureSize-1)}}
	selfAccepted := func(s *evidence.Statement) {
		g := &s.Predicate.Governance
		g.Required.RequireAcceptance = true
		said := run.QAVerdict{Accepted: true, Commit: s.Predicate.Work}
		g.Verdicts = []evidence.Verdict{{Reviewer: "cart", QAVerdict: said}}
	}
	for name, c := range map[string]struct{ note, problem string }{
		"copied":          {note(earlier), "about another commit"},
		"altered":         {line(altered), "altered"},
		"short signature": {line(short), "altered"},
		"another key":     {foreign, "not signed by a trusted key"},
		"prose":           {"Looks good to me\n", "not a signed statement"},
		"blank":           {"\n", "no landing statement"},
		"huge":            {strings.Repeat("x", maxNote+1), "too large"},
		"another payload": {line(must(p.key.Envelope("text/plain", e.Payload))), "no landing statement that"},
		"another kind":    {resigned(p.key, func(s *evidence.Statement) { s.PredicateType += "0" }), "belay knows"},
		"failed check":    {resigned(p.key, func(s *evidence.Statement) { s.Predicate.Check.Passed = false }), "not pass"},
		"other parents":   {resigned(p.key, func(s *evidence.Statement) { s.Predicate.Parents = nil }), "its parents"},
		"self-accepted":   {resigned(p.key, selfAccepted), "lacks the acceptance"},
		"merged notes":    {"Seen\r\n\r\n" + foreign + strings.TrimSpace(genuine) + "\r\n", ""},
	} {
		if err := p.repo.SetNote(t.Context(), evidence.NotesRef, commit, c.note); err != nil {
			t.Fatal(err)
		}
		found, err := p.verify(p.root + "..main")
		valid := c.problem == ""
		if (err == nil) != valid || found[0].Valid != valid || !strings.Contains(found[0].Problem, c.problem) {
			t.Errorf("%s: got %+v, %v", name, found[0], err)
		}
		if !found[1].Valid {
			t.Errorf("%s: the commit before is spoilt too: %s", name, found[1].Problem)
		}
	}
}

func TestVerifySeesTheRealHistory(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	first := p.land(anyone(), "a", passed())
	byHand := p.commit("backdoor", "x")
	last := p.land(anyone(), "b", passed())

	// Git itself now shows no commit between the two landings.
	p.git("replace", "--graft", last, first)
	if err := os.WriteFile(p.dir+"/.git/info/grafts", []byte(last+" "+first+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	found, err := p.verify(p.root + "..main")
	if err == nil || len(found) != 3 || found[1].Commit != byHand || found[1].Valid {
		t.Errorf("got %+v, %v", found, err)
	}
	p.git("replace", "-d", last)
	if err := os.Remove(p.dir + "/.git/info/grafts"); err != nil {
		t.Fatal(err)
	}

	shallow := p.clone("--depth", "1")
	shallow.fetchNotes()
	_, err = shallow.verify("HEAD")
	wantError(t, err, "shallow", "--unshallow")
	_, err = shallow.verify(p.root + "..HEAD")
	wantError(t, err, "cannot find the commits", "--unshallow")
	shallow = p.clone("--depth", "2")
	shallow.fetchNotes()
	if found, err := shallow.verify("HEAD~1..HEAD"); err != nil || len(found) != 1 {
		t.Errorf("a range that a shallow clone has in full: got %+v, %v", found, err)
	}

	for revisions, want := range map[string]string{
		"main..main": "holds no commit", "main.." + first: "holds no commit", "README": "cannot find the commits",
		"nowhere..main": "cannot find the commits", "--all": "not a range", "": "not a range", "main^{tree}": "no commit",
	} {
		_, err := p.verify(revisions)
		wantError(t, err, want)
	}

	p.git("-c", "notes.rewriteRef="+evidence.NotesRef, "commit", "-q", "--amend", "-m", "Reworded")
	if found, err := p.verify("HEAD^!"); err == nil || !strings.Contains(found[0].Problem, "another commit") {
		t.Errorf("an amended commit with its note: got %+v, %v", found, err)
	}
}

func TestAttachSignsOnlyWhatHolds(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	commit := p.commit("a", "a")
	for want, l := range map[string]evidence.Landing{
		"did not pass":     {Commit: commit, Check: &evidence.LandingCheck{ExitCode: 2}},
		"tree or its":      {Commit: commit, Tree: p.git("rev-parse", "HEAD~^{tree}")},
		"repository lacks": {Commit: strings.Repeat("1", 40)},
	} {
		_, err := Attach(t.Context(), p.repo, p.key, anyone(), l)
		wantError(t, err, want)
	}
	_, err := Attach(t.Context(), p.repo, sign.Key{}, anyone(), evidence.Landing{Commit: commit})
	wantError(t, err, "never signed")
	if refs := p.git("for-each-ref", "refs/notes"); refs != "" {
		t.Errorf("a note was written: %s", refs)
	}
}

func TestAStatementHoldsNoSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	a := anyone()
	a.Folder = statedir.Agent(filepath.Clean(t.TempDir()))
	a.Secrets = spec.Secrets{Agent: map[string]string{"SHOP_DB": "violet-marmot-77"}}
	l := evidence.Landing{
		Branch: "main", Commit: p.commit("a", "a"),
		Check: &evidence.LandingCheck{
			Command: "./check violet-marmot-77", Setup: "pip install -i https://ann:hunter22@example.org/ x", Passed: true,
		},
		Governance: evidence.Governance{
			Verdicts: []evidence.Verdict{{QAVerdict: run.QAVerdict{Reason: "It logs violet-marmot-77"}}},
		},
	}
	for _, a.Private = range []bool{false, true} {
		payload := string(must(Attach(t.Context(), p.repo, p.key, a, l)).Payload)
		leaks := strings.Contains(payload, "marmot") || strings.Contains(payload, "hunter22")
		if leaks || !strings.Contains(payload, "./check [$SHOP_DB]") || strings.Contains(payload, "It logs") == a.Private {
			t.Errorf("private is %t, and the statement is %s", a.Private, payload)
		}
	}

	if kept := must(Landings(a.Folder)); len(kept) != 0 {
		t.Errorf("a statement counts as landed before the branch has moved: %+v", kept)
	}
	if err := runlog.AddLanding(a.Folder, run.Landed{Commit: l.Commit}); err != nil {
		t.Fatal(err)
	}
	if kept := must(Landings(a.Folder)); len(kept) != 1 || kept[0].Commit != l.Commit {
		t.Errorf("got the landings %+v", kept)
	}
}

func TestNotesThatAreWrittenAtOnceAreAllKept(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	var all sync.WaitGroup
	for i := range 4 {
		commit := p.commit("a", fmt.Sprint(i))
		repo := must(git.Store("").Open(p.dir))
		defer repo.Close()
		all.Go(func() {
			if _, err := Attach(t.Context(), repo, p.key, anyone(), evidence.Landing{Commit: commit}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if found, err := p.verify(p.root + "..main"); err != nil || len(found) != 4 {
		t.Errorf("got %+v, %v", found, err)
	}
}
