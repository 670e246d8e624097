package run

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
)

// An obstacle is an entry of SandboxReport.Missing that gets in the way of work.
type obstacle struct{ subject, fix string }

const (
	relax   = "relaxed = true under [sandbox] in the policy, which shares it with the host; or " + getFull
	getFull = "level full: belay doctor says how"
)

var obstacles = map[string]obstacle{
	"own-ipc":       {"UDP and System V IPC", relax},
	"own-tmp":       {"/tmp", relax},
	"own-sockets":   {"Unix sockets", relax},
	"own-datagrams": {"Unix datagram sockets", relax},
	"own-shm":       {"/dev/shm", relax},
	"own-ports":     {"its own servers", `allow = ["localhost:PORT"] under [network] in the policy; or ` + getFull},
	"own-terminals": {"new PTYs", getFull},
	"own-renames":   {"renames between directories", getFull},
}

// LeftOut explains what ordinary work cannot do in this sandbox, and could at level full.
func (r SandboxReport) LeftOut() (all []spec.LeftOut) {
	// Only a relaxed policy has UDP at level landlock.
	isRelaxed := !slices.ContainsFunc(r.Missing, func(line string) bool { return strings.HasPrefix(line, "own-ipc:") })
	for _, line := range r.Missing {
		name, reason, _ := strings.Cut(line, ": ")
		o, ok := obstacles[name]
		if !ok {
			continue
		}
		if isRelaxed && o.fix == relax {
			o.fix = "move what is private out of it; or " + getFull
		}
		all = append(all, spec.LeftOut{
			Kind: spec.LeftOutSandbox, Subject: o.subject, Reason: "at level landlock " + reason, Fix: o.fix,
			Quiet: true, Public: true,
		})
	}
	return all
}
