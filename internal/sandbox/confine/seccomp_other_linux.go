//go:build !amd64

package confine

var oldCalls struct{ open, link, unlink, withMode []uint32 }
