//go:build !linux

package harness

import "syscall"

// dieWithParent has no equivalent outside Linux, where only the test's cleanups end its processes.
func dieWithParent() *syscall.SysProcAttr { return nil }
