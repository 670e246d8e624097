//go:build !linux

package clusterdoctor

func allowsGetfd() bool { return false }
