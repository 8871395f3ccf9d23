//go:build !linux

package process

import (
	"errors"
	"os"
	"syscall"
)

// errNeedsLinux is why nothing starts on other systems.
var errNeedsLinux = errors.New("the sandbox needs Linux, since kube-apiserver is released for nothing else: " +
	"run it in a Linux virtual machine or container")

// Supported returns an error on any other system than Linux.
func Supported() error { return errNeedsLinux }

func tiedToParent() *syscall.SysProcAttr { return nil }

// Lock always fails.
func Lock(*os.File) error { return errNeedsLinux }
