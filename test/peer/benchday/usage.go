package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
)

// busyBelow is the idle share of a minute under which controllers and pods wait for the CPU enough to change the results.
const busyBelow = 0.1

// usageOf returns a process's CPU time and its peak resident memory in bytes.
func usageOf(pid int) (cpu time.Duration, memory int64, err error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, 0, err
	}
	stat, err := process.Stat()
	if err != nil {
		return 0, 0, err
	}
	status, err := process.NewStatus()
	return time.Duration(stat.CPUTime() * float64(time.Second)), int64(status.VmHWM), err
}

// load says how busy the machine was during one run of the benchmark.
type load struct {
	Cores int `json:"cores"`
	// Idle is the idle share of all cores, and IdleByMinute the same for each whole minute.
	Idle         float64   `json:"idle"`
	IdleByMinute []float64 `json:"idleByMinute"`
	// LatestEventSeconds is the longest that an event was applied after its time.
	LatestEventSeconds float64 `json:"latestEventSeconds"`
	Interrupted        bool    `json:"interrupted,omitempty"`
}

func (l load) String() string {
	text := fmt.Sprintf("The machine's %d cores were %.0f%% idle, and no event was more than %.1f s late.",
		l.Cores, 100*l.Idle, l.LatestEventSeconds)
	busy := 0
	for _, idle := range l.IdleByMinute {
		if idle < busyBelow {
			busy++
		}
	}
	if busy > 0 {
		text += fmt.Sprintf("\nIn %d of %d minutes they were under %.0f%% idle, which slows every controller and may favour one.",
			busy, len(l.IdleByMinute), 100*busyBelow)
	}
	if l.Interrupted {
		text += "\nThe run was interrupted. Its days began at different times, so they differ in length."
	}
	return text
}

// watchLoad measures the machine's load until stop is called.
func watchLoad() (stop func() load, err error) {
	first, err := machineTimes()
	if err != nil {
		return nil, err
	}
	stopping, result := make(chan struct{}), make(chan load)
	go func() {
		l, last := load{Cores: runtime.NumCPU()}, first
		for minutes := time.Tick(time.Minute); ; {
			select {
			case <-minutes:
				now, _ := machineTimes() // it has been read before
				l.IdleByMinute, last = append(l.IdleByMinute, idleShare(last, now)), now
			case <-stopping:
				now, _ := machineTimes()
				l.Idle = idleShare(first, now)
				result <- l
				return
			}
		}
	}()
	return func() load {
		close(stopping)
		return <-result
	}, nil
}

func machineTimes() (procfs.CPUStat, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return procfs.CPUStat{}, err
	}
	stat, err := fs.Stat()
	return stat.CPUTotal, err
}

func idleShare(from, to procfs.CPUStat) float64 {
	busy := func(t procfs.CPUStat) float64 { return t.User + t.Nice + t.System + t.IRQ + t.SoftIRQ + t.Steal }
	idle := to.Idle + to.Iowait - from.Idle - from.Iowait
	if idle == 0 {
		return 0
	}
	return idle / (idle + busy(to) - busy(from))
}
