package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/output"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

func newInstances(dir *string) *cobra.Command {
	var all bool
	var format *output.Format
	const summary = "List the simulated account's instances, and what they cost"
	command := simulatorCommand(dir, "instances", summary, func(cmd *cobra.Command, simulator awssim.Remote) error {
		instances, err := simulator.Instances(cmd.Context())
		if err != nil {
			return err
		}
		instances = lo.Filter(instances, func(i awssim.Instance, _ int) bool { return all || i.State != "terminated" })
		if format.String() == output.JSON {
			return format.Print(cmd.OutOrStdout(), instances, nil)
		}
		return printInstances(cmd.OutOrStdout(), instances)
	})
	command.Long = "List the instances as they really are, whatever a fault makes the EC2 API show. " +
		"JSON adds tags, user data and target groups."
	command.Example = "  fleetwright sandbox instances --all -o json"
	command.Flags().BoolVarP(&all, "all", "a", false, "Also list those terminated in the last hour")
	format = output.AddFormat(command, output.Table, output.JSON)
	return command
}

func printInstances(out io.Writer, instances []awssim.Instance) error {
	if len(instances) == 0 {
		_, err := fmt.Fprintln(out, "No instances.")
		return err
	}
	table := printers.GetNewTabWriter(out)
	hasTargets := lo.SomeBy(instances, func(i awssim.Instance) bool { return len(i.TargetGroups) > 0 })
	fmt.Fprint(table, "INSTANCE\tTYPE\tZONE\tCAPACITY\tSTATE\tPRICE\tNODE\tAGE")
	if hasTargets {
		fmt.Fprint(table, "\tAS A TARGET")
	}
	fmt.Fprintln(table)
	var bill float64
	for _, i := range instances {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%.4f\t%s\t%s", i.ID, i.Type, i.Zone, i.CapacityType, i.State,
			i.PricePerHour, i.PrivateDNSName, duration.HumanDuration(time.Since(i.LaunchedAt)))
		if hasTargets {
			states := slices.Compact(slices.Sorted(maps.Values(i.TargetGroups)))
			fmt.Fprint(table, "\t", cmp.Or(strings.Join(states, ","), "-"))
		}
		fmt.Fprintln(table)
		if i.State == "pending" || i.State == "running" {
			bill += i.PricePerHour
		}
	}
	fmt.Fprintf(table, "\nThe bill is $%.4f an hour.", bill)
	if lo.SomeBy(instances, func(i awssim.Instance) bool { return i.CapacityType == "spot" }) {
		fmt.Fprint(table, " Spot prices are made up.")
	}
	fmt.Fprintln(table)
	return table.Flush()
}
