// Package sshagent lends the operator's ssh agent to a sandbox, so that git works over ssh and signs commits while
// the keys stay outside.
//
// [Gather] reads what ssh needs from the operator's files: the known hosts and the safe parts of the config.
// [Furnish] writes those to the agent's home, with an ssh command that uses them and connects through the keeper.
// A [Lender] serves the agent's socket. It lists keys, and signs only two things: a login to a server that has
// proved to be an allowed host, and a git object.
package sshagent
