// Package toolfiles finds what changed, during a run, among the files that the operator's own tools execute or
// obey: git's files in any repository, and the settings of editors, agent CLIs and shells. rules.txt lists
// them.
//
// [Take] makes a [Baseline] before the agent starts, and [Baseline.Compare] makes the report afterwards. Take
// reads only the top of a large tree, and [Baseline.Finish] reads the rest while the agent runs. Where the
// agent got there first, a file is judged by its change time, which no program can set.
//
// The agent controls the tree, so no link is followed, only regular files are opened, and every read has a
// limit.
package toolfiles
