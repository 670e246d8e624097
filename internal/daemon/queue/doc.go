// Package queue decides which waiting work starts next, and keeps that on disk.
//
// It knows nothing of how an item runs. A [Launcher] does that, from a payload that the queue only stores.
// The queue records a start before it makes it, and a Launcher starts each job at most once. So after a kill,
// the next queue hands the same jobs to its Launcher, and no item is lost or run twice.
//
// Use [Open], then [Queue.Serve].
package queue
