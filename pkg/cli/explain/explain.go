// Package explain is the command that says why a pod waits, or why a node stays.
package explain

import (
	"strings"

	"github.com/spf13/cobra"
)

// New returns the command.
func New() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain",
		Short: "Say where a pod will run or why it cannot, and why a node stays",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newPodCommand(), newNodeCommand())
	return cmd
}

// withKind turns a Supplier's name into words: "Provisioner default", or "MachinePool workers".
func withKind(supplier string) string {
	if kind, name, isPool := strings.Cut(supplier, "/"); isPool {
		return kind + " " + name
	}
	return "Provisioner " + supplier
}
