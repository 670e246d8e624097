//go:build !linux

package tmux

import "syscall"

func clientAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
