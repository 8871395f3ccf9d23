package process

import (
	"os"
	"syscall"
)

// Supported returns nil, since the sandbox runs on Linux.
func Supported() error { return nil }

// A group of its own keeps a terminal's Ctrl-C from the child, so that the parent stops things in order.
func tiedToParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// Lock takes an exclusive lock on a file without waiting. It lasts until the file is closed or this process dies.
func Lock(file *os.File) error {
	return syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}
