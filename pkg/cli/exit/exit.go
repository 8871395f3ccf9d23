// Package exit runs a command and turns its outcome into an exit status.
package exit

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
)

// Status is an exit status. A command returns one as its error when it has already printed its own message.
type Status int

// The exit statuses.
const (
	OK            Status = 0
	Failed        Status = 1
	Unschedulable Status = 3
	Interrupted   Status = 130
)

func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Run executes command on streams. Any error but a Status is printed, and means Failed.
func Run(ctx context.Context, command *cobra.Command, args []string, streams genericiooptions.IOStreams) Status {
	command.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	command.SetIn(streams.In)
	command.SetOut(streams.Out)
	command.SetErr(streams.ErrOut)
	command.SilenceErrors, command.SilenceUsage = true, true
	command.SetFlagErrorFunc(func(misused *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help' for usage", err, misused.CommandPath())
	})

	err := command.ExecuteContext(ctx)
	if err == nil {
		return OK
	}
	if status, ok := errors.AsType[Status](err); ok {
		return status
	}
	output.Fail(command, err)
	return Failed
}

// AtInterrupt makes a command end as soon as its context does. It is for commands that have nothing to clean up, and that may
// be reading standard input or computing, neither of which checks the context.
func AtInterrupt(command *cobra.Command) *cobra.Command {
	run := command.RunE
	command.RunE = func(cmd *cobra.Command, args []string) error {
		return UntilDone(cmd.Context(), func() error { return run(cmd, args) })
	}
	return command
}

// UntilDone returns work's error, or Interrupted as soon as the context ends.
func UntilDone(ctx context.Context, work func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- work() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return Interrupted
	}
}
