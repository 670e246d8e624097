package proof

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// maxNote is the size of the largest note that is written or read.
const maxNote = 8 << 20

// Attach signs the statement of a landing, and makes it the note of l.Commit. The note is on disk when it returns,
// and the call is safe to repeat.
//
// The caller gives Branch, Commit, Work, Squash, AgentsCommit, AskedBy, Check and Governance. The tree and the parents
// are read from the commit, and must be those in l if it has them.
func Attach(
	ctx context.Context, repo *git.Repo, key sign.Key, a Author, l evidence.Landing,
) (evidence.Envelope, error) {
	e, err := seal(ctx, repo, key, a, l)
	if err != nil {
		return e, fmt.Errorf("cannot sign the landing of %s: %w", a.Agent, err)
	}
	line, err := json.Marshal(e)
	if err == nil && len(line) >= maxNote {
		err = git.ErrTooLarge
	}
	if err == nil {
		err = repo.SetNote(ctx, evidence.NotesRef, l.Commit, string(line)+"\n")
	}
	if err == nil && a.Folder != "" {
		err = keep(a.Folder, e)
	}
	if err != nil {
		return e, fmt.Errorf("cannot store the statement of %.12s: %w", l.Commit, err)
	}
	return e, nil
}

func seal(ctx context.Context, repo *git.Repo, key sign.Key, a Author, l evidence.Landing) (evidence.Envelope, error) {
	commits, err := repo.ReadCommits(ctx, l.Commit)
	if err != nil {
		return evidence.Envelope{}, err
	}
	if l.Tree == "" {
		l.Tree = commits[0].Tree
	}
	if l.Parents == nil {
		l.Parents = commits[0].Parents
	}
	l.Time, l.Belay, l.Author = time.Now().UTC().Truncate(time.Second), control.Build(), a.Author
	l.PublicKey = key.Public()
	if l.AgentsCommit == l.Work {
		l.AgentsCommit = ""
	}
	statement := a.publishable(l).Statement()
	if err := checkStatement(statement, commits[0]); err != nil {
		return evidence.Envelope{}, err
	}
	payload, err := plainjson.Marshal(statement)
	if err != nil {
		return evidence.Envelope{}, err
	}
	return key.Envelope(evidence.PayloadType, scrub.JSON(payload))
}

// Redact removes the author's secrets from a text that will be published, and all that looks like one.
func (a Author) Redact(text string) string { return redact.Text(a.Secrets.Redact(text)) }

// publishable removes secrets from the text that people and agents wrote, and a private author's reviews.
func (a Author) publishable(l evidence.Landing) evidence.Landing {
	if l.Check != nil {
		check := *l.Check
		check.Command, check.Setup = a.Redact(check.Command), a.Redact(check.Setup)
		l.Check = &check
	}
	l.Governance.Verdicts = append([]evidence.Verdict{}, l.Governance.Verdicts...)
	for i := range l.Governance.Verdicts {
		v := &l.Governance.Verdicts[i]
		v.Reason = a.Redact(v.Reason)
		if a.Private {
			v.Reason = ""
		}
	}
	return l
}

// keep stores a statement with its author, for the report.
func keep(agent statedir.Agent, e evidence.Envelope) error {
	same := func(other evidence.Envelope) bool { return slices.Equal(other.Payload, e.Payload) }
	return replaceInList(agent.Statements(), e, same)
}

// Landings returns what was signed for each landing of an agent that reached its branch, oldest first. It leaves out a
// statement that does not match the key that it names.
func Landings(agent statedir.Agent) ([]evidence.Landing, error) {
	landed, err := runlog.Landings(agent)
	if len(landed) == 0 {
		return nil, err
	}
	envelopes, err := readList[evidence.Envelope](agent.Statements())
	signed := map[string]evidence.Landing{}
	for _, e := range envelopes {
		if s, _, err := open(e, []evidence.PublicKey{claimedKey(e)}); err == nil {
			signed[s.Predicate.Commit] = s.Predicate
		}
	}
	var all []evidence.Landing
	for _, l := range landed {
		if landing, ok := signed[l.Commit]; ok {
			all = append(all, landing)
		}
	}
	return all, err
}

func readList[T any](path string) (list []T, err error) {
	if err := atomicfile.ReadJSON(path, &list); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	return list, nil
}

// replaceInList adds an entry to the end of a stored list, and removes those that it replaces.
func replaceInList[T any](path string, entry T, replaces func(T) bool) error {
	return flock.With(path+".lock", func() error {
		list, err := readList[T](path)
		if err != nil {
			return err
		}
		text, err := json.Marshal(append(slices.DeleteFunc(list, replaces), entry))
		if err != nil {
			return err
		}
		return atomicfile.WriteDurably(path, text)
	})
}
