// Package limits holds one agent's tree to limits on memory and process count.
// Call Apply between the start of the sandbox's init and that of the agent.
//
// Each limit is held by the best that the host has: a cgroup v2, else a cgroup
// v1, else a watchdog that reads /proc. A cgroup is only ever made below the
// caller's own. The kernel stops a tree at a cgroup's limit; the watchdog sees
// an excess only at its next look, and misses one that comes and goes between two.
//
// Threads count as processes, as they do for the kernel. Memory is what cannot
// be dropped and read again: anonymous and shared pages, and swap. A cgroup also
// counts files in a tmpfs and the kernel's own memory. Init counts towards
// neither limit, but for the little that it allocates after Apply in a cgroup.
//
// The package ends no tree that is over a limit. It tells the caller to.
package limits
