package sandbox

import (
	"github.com/spf13/cobra"

	"github.com/fleetwright/fleetwright/pkg/operator"
)

// ControllerCommand returns the command that makes a fleetwright program run the controller.
func ControllerCommand(program string) []string { return []string{program, "sandbox", "controller"} }

// newController returns a hidden command that runs the controller, so that the sandbox needs no second program.
func newController() *cobra.Command {
	return &cobra.Command{
		Use:                "controller",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return operator.Main(cmd.Context(), args, cmd.ErrOrStderr())
		},
	}
}
