// Package costs keeps what every model call cost, for `belay cost`.
//
// It is apart from the runs' folders, so that the totals outlast pruning and `belay rm`. Keepers append to one file
// for each day. An entry has names and numbers, and no text of a prompt or an answer.
package costs
