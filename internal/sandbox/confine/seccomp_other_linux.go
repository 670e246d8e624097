//go:build !amd64

package confine

var oldCalls struct{ open, withMode []uint32 }
