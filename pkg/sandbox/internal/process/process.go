// Package process runs child programs that cannot outlive their parent.
package process

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// Spec says what to run.
type Spec struct {
	// Name is for messages.
	Name string
	Path string
	Args []string
	// Env is the whole environment.
	Env []string
	// Log is the file that the output is appended to.
	Log string
	// OnCrash, if it is set, is called when the process ends without having been told to.
	OnCrash func(error)
}

// Process is a running child.
type Process struct {
	spec     Spec
	command  *exec.Cmd
	stopping atomic.Bool
	done     chan struct{}
}

// Start runs a program. The kernel kills it when this process dies, however that happens.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	command := exec.Command(spec.Path, spec.Args...)
	command.Env, command.Stdout, command.Stderr = spec.Env, log, log
	command.SysProcAttr = tiedToParent()
	p := &Process{spec: spec, command: command, done: make(chan struct{})}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s: %w", spec.Name, err)
	}
	return p, nil
}

func (p *Process) run(started chan<- error) {
	// The parent-death signal follows the thread that forked, so that thread must last as long as the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.done)

	err := p.command.Start()
	started <- err
	if err != nil {
		return
	}
	_ = p.command.Wait() // ProcessState says the same
	if !p.stopping.Load() && p.spec.OnCrash != nil {
		p.spec.OnCrash(fmt.Errorf("%s ended (%s); %s ends with:\n%s",
			p.spec.Name, p.command.ProcessState, p.spec.Log, Tail(p.spec.Log, 10)))
	}
}

// PID returns the process id.
func (p *Process) PID() int { return p.command.Process.Pid }

// Kill ends the process at once, and waits until it has gone. A nil or ended Process is left alone.
func (p *Process) Kill() { p.Stop(0) }

// Stop asks the process to end, kills it after the grace period, and waits until it has gone.
func (p *Process) Stop(grace time.Duration) {
	if p == nil {
		return
	}
	p.stopping.Store(true)
	// Signalling fails only when the process has already ended.
	if grace > 0 {
		_ = p.command.Process.Signal(syscall.SIGTERM)
		select {
		case <-p.done:
		case <-time.After(grace):
		}
	}
	_ = p.command.Process.Kill()
	<-p.done
}

// Tail returns the last lines of a log.
func Tail(path string, count int) string {
	text, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-count):], "\n")
}
