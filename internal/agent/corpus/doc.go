// Package corpus searches a team's own CSV files, and says how far the answer can be trusted.
//
// [Open] and [Corpus.Search] run in the caller's process, so inside a sandbox
// they read no more than the agent could. There is no index to go stale.
package corpus
