// Package clone makes an agent's private repository.
//
// [Describe] says what a clone would be, and writes nothing. [Pin] chooses its commit at the launch. [Make] makes it,
// and runs no program that a repository names. [Prepare] then does the part that does, in a sandbox: git's filters,
// such as LFS, and the operator's setup command.
//
// A clone borrows the user's objects through hard links in a folder that the agent can only read. So it adds nothing
// to the user's repository, takes no room for the history, and loses nothing to the user's git gc.
package clone
