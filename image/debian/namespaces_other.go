//go:build !linux

package debian

import "syscall"

func ownNamespaces() *syscall.SysProcAttr { return nil }
