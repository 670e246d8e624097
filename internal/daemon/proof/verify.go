package proof

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/sign"
)

// fetchNotes is the command that git clone leaves out.
const fetchNotes = "git fetch origin " + evidence.NotesRef + ":" + evidence.NotesRef

var (
	errNoStatement = errors.New("it has no landing statement")
	errOtherKey    = errors.New("its statement is not signed by a trusted key")
)

// Demands are what a statement must show.
type Demands struct {
	// Keys are the trusted keys. With none, no statement is valid.
	Keys []evidence.PublicKey
	// Check refuses a landing with no check, and Acceptance one that no reviewer accepted.
	Check, Acceptance bool
}

// A Finding is the result for one commit.
type Finding struct {
	Commit  string `json:"commit"`
	Subject string `json:"subject"`
	Valid   bool   `json:"valid"`
	// Problem says why it is not valid.
	Problem string `json:"problem,omitempty"`
	// Key and Landing are set only if it is valid.
	Key     evidence.PublicKey `json:"public_key,omitempty"`
	Landing *evidence.Landing  `json:"landing,omitempty"`
}

// Verify checks each commit on the first-parent line of a range, and returns the findings, newest first. The error is
// nil only if there is a commit, and all are valid.
func Verify(ctx context.Context, repo *git.Repo, revisions string, d Demands) ([]Finding, error) {
	commits, err := repo.FirstParents(ctx, revisions)
	if err != nil {
		return nil, err
	}
	if len(commits) == 0 {
		return nil, hint.With(fmt.Errorf("the range %.100q holds no commit, so nothing was verified", revisions),
			"write the older end first, as in origin/main..HEAD")
	}
	notes, err := repo.Notes(ctx, evidence.NotesRef)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", evidence.NotesRef, err)
	}
	findings := make([]Finding, len(commits))
	var blobs []string
	var noted []int
	for i, c := range commits {
		findings[i] = Finding{Commit: c.Name, Subject: c.Subject, Problem: errNoStatement.Error()}
		if blob, ok := notes[c.Name]; ok {
			blobs, noted = append(blobs, blob), append(noted, i)
		}
	}
	err = repo.ReadObjects(ctx, blobs, maxNote, func(i int, note []byte, err error) {
		f := &findings[noted[i]]
		if err != nil {
			f.Problem = fmt.Sprintf("its note cannot be read: %v", err)
			return
		}
		*f = d.judge(commits[noted[i]], note)
	})
	if err != nil {
		return nil, hint.With(err, "a partial clone needs the notes in full: %s --refetch --no-filter", fetchNotes)
	}
	return findings, summarize(findings, notes != nil)
}

func summarize(findings []Finding, hasNotes bool) error {
	invalid := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Valid })
	if len(invalid) == 0 {
		return nil
	}
	err := fmt.Errorf("no valid landing statement for %d of %s", len(invalid), evidence.Count(len(findings), "commit"))
	has := func(problem error) bool {
		return slices.ContainsFunc(invalid, func(f Finding) bool { return f.Problem == problem.Error() })
	}
	switch {
	case !hasNotes:
		return hint.With(err, "this clone has no %s; get it with %s", evidence.NotesRef, fetchNotes)
	case has(errOtherKey):
		return hint.With(err, "give --key what belay key show prints where the work was landed")
	case has(errNoStatement):
		return hint.With(err, "a commit that was amended, rebased or made by hand has none; "+
			"for one that belay landed, push and fetch %s", evidence.NotesRef)
	}
	return err
}

// judge takes the first valid statement of a note. Notes that were merged can hold several, one a line.
func (d Demands) judge(c git.StoredCommit, note []byte) Finding {
	f := Finding{Commit: c.Name, Subject: c.Subject}
	var problem error
	for line := range bytes.Lines(note) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var e evidence.Envelope
		if json.Unmarshal(line, &e) != nil || len(e.Signatures) == 0 {
			problem = cmp.Or(problem, errors.New("its note is not a signed statement"))
			continue
		}
		s, key, err := open(e, d.Keys)
		if err == nil {
			err = cmp.Or(checkStatement(s, c), d.check(s.Predicate))
		}
		if err == nil {
			f.Valid, f.Key, f.Landing = true, key, &s.Predicate
			return f
		}
		if problem == nil || key != "" {
			problem = err
		}
	}
	f.Problem = cmp.Or(problem, errNoStatement).Error()
	return f
}

// claimedKey returns the key that a statement says it was signed with.
func claimedKey(e evidence.Envelope) evidence.PublicKey {
	var s evidence.Statement
	_ = json.Unmarshal(e.Payload, &s) // then it names none
	return s.Predicate.PublicKey
}

// open returns a statement that one of the keys has signed, and that key.
func open(e evidence.Envelope, keys []evidence.PublicKey) (s evidence.Statement, key evidence.PublicKey, err error) {
	key = sign.SignerOf(e, keys...)
	switch {
	case key == "" && slices.Contains(keys, claimedKey(e)):
		return s, "", errors.New("its statement was altered after it was signed")
	case key == "":
		return s, "", errOtherKey
	case e.PayloadType != evidence.PayloadType || json.Unmarshal(e.Payload, &s) != nil ||
		s.Type != evidence.StatementType || s.PredicateType != evidence.LandingType:
		return s, key, errors.New("its note is signed, but is no landing statement that this belay knows")
	}
	return s, key, nil
}

// checkStatement holds a statement against its commit. Signing calls it too, so belay signs nothing that it refuses.
func checkStatement(s evidence.Statement, c git.StoredCommit) error {
	l := s.Predicate
	g := l.Governance
	switch {
	case l.Commit != c.Name || !slices.Equal(s.Subject, l.Statement().Subject):
		return fmt.Errorf("its statement is about another commit, %.12s", l.Commit)
	case l.Tree != c.Tree || !slices.Equal(l.Parents, c.Parents):
		return errors.New("its tree or its parents are not those in its statement")
	case l.Check != nil && (!l.Check.Passed || l.Check.ExitCode != 0):
		return errors.New("its check did not pass")
	case g.Required.RequireAcceptance && !accepted(l):
		return errors.New("it lacks the acceptance that its author's policy required")
	case g.Required.WithinWriteScope && !g.WithinWriteScope:
		return errors.New("it is outside the write scope that its author's policy required")
	}
	return nil
}

func (d Demands) check(l evidence.Landing) error {
	switch {
	case d.Check && l.Check == nil:
		return errors.New("it was landed with no check")
	case d.Acceptance && !accepted(l):
		return errors.New("no reviewer accepted it, or one rejected it")
	}
	return nil
}

// accepted reports whether the work has a verdict, and all are acceptances by others than its author.
func accepted(l evidence.Landing) bool {
	against := func(v evidence.Verdict) bool {
		return !v.Accepted || v.Commit != l.Work || v.Reviewer == l.Author.Agent
	}
	return len(l.Governance.Verdicts) > 0 && !slices.ContainsFunc(l.Governance.Verdicts, against)
}
