//go:build !amd64

package sandbox

var oldCalls struct{ open, withMode []uint32 }
