// Package hostrules explains why a host refuses a part of the sandbox, and holds the profiles that lift those rules.
//
// [Inspect] reads the host's settings, and the methods of [Host] name the cause of a refusal and the command that mends
// it. [Profile] returns the AppArmor and seccomp profiles, which the packages also ship.
package hostrules
