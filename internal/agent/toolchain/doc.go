// Package toolchain finds what an agent must read to run the programs on the operator's PATH: the programs, their
// interpreters and libraries, and the data of version managers. It shows no more of the operator's home than that.
//
// It runs nothing, and it believes no link, script or marker file that an agent could have made.
// Start with [New], then call [Finder.OnPath] and [Finder.Program].
package toolchain
