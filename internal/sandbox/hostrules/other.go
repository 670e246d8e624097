//go:build !linux

package hostrules

// EnterProfile does nothing: only Linux has AppArmor.
func EnterProfile() {}
