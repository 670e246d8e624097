// Package landing puts an agent's work on a branch of the operator's repository.
//
// [Lander.Land] merges, asks the author's policy, checks exactly the merged tree, signs a statement, and then moves
// the branch if it has not moved. It needs only a [Job], so the work may come from any machine. [Lander.LandAgent]
// makes the Job for an agent of this state directory.
//
// One landing at a time runs on a repository. It writes its intent before the branch moves, and [Lander.Settle]
// finishes from there after a kill. A check runs in a child process, [ServeTrial], so any process may land, the
// supervisor too.
package landing
