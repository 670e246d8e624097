//go:build !amd64

package proc

// modern has nothing to do on arm64 and riscv64, which never had the older calls.
func modern(call uint64) uint64 { return call }
