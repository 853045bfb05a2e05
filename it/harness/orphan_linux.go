package harness

import "syscall"

// dieWithParent covers the exits that skip cleanups: a timeout, a panic or a killed test binary.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
