// Package e2e tests the built belay from outside, with real processes, PTYs and
// tmux. It has no code but its tests.
package e2e
