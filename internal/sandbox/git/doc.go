// Package git knows which files of a git repository decide what git runs, so that an agent can commit while
// those stay as the operator left them. It also makes and removes agents' worktrees.
//
// [Share] adds an agent's repositories to its view, with the user's settings, which [User.Describe] lists. A
// [ConfigCopy] lets the agent's git write its config while the operator's stays guarded.
//
// [Take] fingerprints them before a run, and [ChangedSince]
// says afterwards what differs. [TakeSurvey] and [Survey.Changes] do the same for the files outside a write
// scope, and [RecordStartingTree] and [StartingTree.Dirty] for the work tree of a live agent.
//
// A [Repo] is the operator's repository, opened to merge, to move a ref, or to [Repo.Admit] a pack from an agent.
//
// An agent may have written any file that this package reads, so each read is bounded. A path is never shared
// just because such a file names it: a [Store] records which paths the operator named. All of belay's own git
// calls are here. Each uses a temporary git directory that belay makes, with none of the repository's config or
// hooks.
package git
