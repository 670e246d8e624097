package receipt

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// IssueBoot brings a run's boot receipt up to date with its trace. Only a run whose screen belay can read gets one.
// The run must not have been closed. Two calls on one run, or one and Close, must not overlap.
func IssueBoot(dir statedir.Run) error {
	s, err := readHistory(dir)
	if err == nil {
		_, err = s.issueBoot()
	}
	return err
}

// issueBoot never signs over a receipt that no longer holds, since that would hide the alteration.
func (s *runHistory) issueBoot() (*evidence.Boot, error) {
	if !s.facts.Governed || !s.facts.Launched {
		return nil, nil
	}
	old, err := load[evidence.Boot](s.dir.BootReceipt())
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, evidence.ErrUnsigned):
	case err != nil || old.Trace == s.boot.Trace:
		return old, err
	default:
		if _, err := walkTrace(s.dir, old.Header); err != nil {
			return old, err
		}
	}
	b := s.bootReceipt()
	return b, store(s.dir, s.recipe.SigningKey, s.dir.BootReceipt(), b)
}

// store writes a receipt even if its key has gone, unsigned, so that what it tells is not lost.
func store(dir statedir.Run, keyFile, path string, receipt evidence.Sealed) error {
	key, keyErr := sign.Choose(keyFile, dir.Agent().State().SigningKey())
	text, err := key.Sign(receipt)
	if err == nil {
		err = reserve.Try(string(dir.Agent().State()), func() error { return atomicfile.Write(path, text) })
	}
	return errors.Join(keyErr, err)
}

func (s *runHistory) bootReceipt() *evidence.Boot {
	f := s.booted
	b := &evidence.Boot{
		Header:         s.boot,
		Launch:         s.launch(f),
		Team:           "A",
		PermissionMode: "read-only",
		Locator:        f.Pane,
		EvidencePath:   string(s.dir),
		State:          s.first.State,
		Provenance:     evidence.Provenance[evidence.Boot](),
	}
	b.Kind = evidence.BootKind
	team, slot, inTeam := strings.Cut(b.Role, "/")
	if inTeam && strings.TrimSpace(team) != "" && team != "A" {
		// Team A has a column to itself, and each later column of the protocol holds two teams.
		b.Team = team
		b.TeamLetter = team
		b.StaffedBy = "A/EXEC-PM"
		b.ParentSurface = f.Pane
		b.Column = new(max(0, int(team[0])-'A'+1) / 2)
	}
	b.AuthorityLayer = authority(slot, b.Launch)
	overlapsDir := func(path string) bool { return fspath.Within(path, b.Dir) || fspath.Within(b.Dir, path) }
	if b.Sandbox.Level == policies.None {
		b.PermissionMode = "unconfined"
	} else if slices.ContainsFunc(b.Sandbox.Write, overlapsDir) {
		b.PermissionMode = "workspace-write"
	}
	switch b.State {
	case lifecycle.Idle:
		b.LifecycleState = "BOOTSTRAPPED_IDLE"
	case lifecycle.Blocked:
		b.Dialog = s.first.Detail
		b.LifecycleState = "SURFACE_PROVISIONED"
	case lifecycle.Starting:
		b.LifecycleState = "SURFACE_PROVISIONED"
	}
	if source := s.first.Source; source == "hook" || source == "osc7501" || source == "title" {
		for _, field := range []string{"state", "dialog", "lifecycle_state"} {
			b.Provenance[field] = evidence.Claimed
		}
	}
	return b
}

var layers = map[string]string{
	"EXEC-PM":   "executive",
	"EXEC-ODIN": "meta_control",
	"ODIN":      "meta_control",
	"EXEC-ASST": "executive_support",
	"EXEC-RSCH": "research",
	"EXEC-QA":   "quality",
	"TEAM-PM":   "pod_control",
	"PM":        "pod_control",
	"SHADOW":    "review",
}

// authority returns the protocol's layer for an agent, by what its role may do, or else by the kind of its slot.
func authority(slot string, l evidence.Launch) string {
	layer := layers[strings.TrimRight(slot, "-0123456789")]
	switch {
	case l.MayImplement:
		return "implementation"
	case l.MayQAAccept:
		return "quality"
	case layer == "":
		return "review"
	}
	return layer
}
