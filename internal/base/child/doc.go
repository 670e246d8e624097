// Package child gives a job to a child process, which gives up when its parent does or dies.
package child
