// Package limits enforces limits on the memory and the number of processes of one agent's tree. Call Apply
// after the sandbox's init has started, and before the agent starts.
//
// Each limit uses the best mechanism that the host has: a cgroup v2, else a cgroup v1, else a watchdog that
// reads /proc. A cgroup is only ever made below the caller's own. The kernel stops a tree at a cgroup's limit.
// The watchdog sees an excess only at its next check, and misses one that comes and goes between two checks.
//
// Threads count as processes, as they do for the kernel. Memory is what cannot be dropped and read again:
// anonymous and shared pages, and swap. A cgroup also counts files in a tmpfs and the kernel's own memory. Init
// counts towards neither limit, except for the little that it allocates in a cgroup after Apply.
//
// The package does not end a tree that is over a limit. It tells the caller to do so.
package limits
