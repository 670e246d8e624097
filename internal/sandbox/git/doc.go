// Package git knows which files of a git repository decide what git runs, so
// that an agent can commit while those stay as the operator left them.
//
// [Share] adds an agent's repositories to its view. [Take] fingerprints them
// before a run, and [Fingerprint.Changed] says afterwards what differs.
// [TakeSurvey] and [Survey.Changes] do the same for the files outside a write scope,
// and [TakeOutset] and [Outset.Dirty] for the work tree of a live agent.
//
// An agent may have written any file that it reads, so each read is bounded, and
// no path that such a file names is shared on its word alone: a [Store] records
// which of them the operator named. All of belay's own git calls are here, and
// each is on a git directory of belay's own, with none of the repository's config or hooks.
package git
