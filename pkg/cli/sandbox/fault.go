package sandbox

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fleetwright/fleetwright/pkg/sandbox"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

const (
	lastingGroup = "lasting"
	eventGroup   = "event"
)

func newFault(dir *string) *cobra.Command {
	command := &cobra.Command{
		Use:   "fault",
		Short: "Make something go wrong in a running sandbox",
		Long:  "Make something go wrong in a running sandbox. Flags narrow a fault, and their values may hold * and ?.",
		Example: `  fleetwright sandbox fault no-capacity --capacity-type spot --zone us-east-1a --for 5m
  fleetwright sandbox fault spot-interruption --count 1
  fleetwright sandbox fault clear`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	command.AddGroup(
		&cobra.Group{ID: lastingGroup, Title: "Faults that last until their count or time runs out, or they are cleared:"},
		&cobra.Group{ID: eventGroup, Title: "Events, which happen once:"},
	)
	for _, about := range fault.Kinds() {
		command.AddCommand(newInjection(dir, about))
	}
	command.AddCommand(
		simulatorCommand(dir, "list", "List the faults in force", listFaults),
		simulatorCommand(dir, "clear", "End every lasting fault, and make unhealthy nodes healthy", clearFaults),
	)
	return command
}

func simulatorCommand(dir *string, name, summary string, run func(*cobra.Command, awssim.Remote) error) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: summary, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			simulator, err := sandbox.Connect(*dir)
			if err != nil {
				return err
			}
			return run(cmd, simulator)
		},
	}
}

func newInjection(dir *string, about fault.About) *cobra.Command {
	f := fault.Fault{Kind: about.Kind}
	command := simulatorCommand(dir, string(about.Kind), about.Summary, func(cmd *cobra.Command, simulator awssim.Remote) error {
		if cmd.Flags().Changed("age") && f.Age == 0 {
			f.Age = time.Nanosecond // To the simulator, 0 is the default.
		}
		affected, err := simulator.Inject(cmd.Context(), f)
		switch {
		case err != nil:
			return err
		case !about.Event:
			cmd.Println("In force:", describe(f))
		case len(affected) == 0:
			return fmt.Errorf("no running instance matches %s", describe(f))
		default:
			cmd.Println(strings.Join(affected, "\n"))
		}
		return nil
	})
	command.GroupID = lastingGroup
	if about.Event {
		command.GroupID = eventGroup
	}
	every := faultFlags(&f)
	for _, field := range about.Fields {
		command.Flags().AddFlag(every.Lookup(lo.KebabCase(field)))
	}
	return command
}

// faultFlags binds a flag to each field of a fault, and leaves the values as they are.
func faultFlags(f *fault.Fault) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.StringVar(&f.InstanceType, "instance-type", f.InstanceType, "Only this instance type")
	flags.StringVar(&f.Zone, "zone", f.Zone, "Only this zone")
	flags.StringVar(&f.CapacityType, "capacity-type", f.CapacityType, "Only on-demand, spot or reserved")
	flags.StringVar(&f.Subnet, "subnet", f.Subnet, "Only the subnet with this id")
	flags.StringVar(&f.Image, "image", f.Image, "Only the image with this id")
	flags.StringVar(&f.Instance, "instance", f.Instance, "Only the instance with this id")
	flags.StringVar(&f.Action, "action", f.Action, "Only this API call, such as CreateFleet or ec2:Describe*")
	flags.StringVar(&f.Resource, "resource", f.Resource, "Only this node group, Fargate profile, or stack resource by id or type")
	flags.IntVar(&f.Count, "count", f.Count, "Affect at most this many calls or instances (default no limit)")
	flags.DurationVar(&f.For, "for", f.For, "End after this time (default no limit)")
	flags.StringVar(&f.Code, "code", f.Code, "Answer with this error code")
	flags.DurationVar(&f.Delay, "delay", f.Delay,
		"How long an instance stays unknown or lacks its label (default 30s), or how far off maintenance is (default 14 days)")
	flags.DurationVar(&f.Age, "age", f.Age, "How old the images are already (default 96h, which is old enough to roll nodes on @latest)")
	flags.IntVar(&f.VCPUs, "vcpus", f.VCPUs, "The size of the quota")
	flags.IntVar(&f.Percent, "percent", f.Percent, "The share of its memory that a node lacks (default 10)")
	flags.StringVar(&f.Label, "label", f.Label, "The label, as key=value")
	flags.StringVar(&f.Capacity, "capacity", f.Capacity, "The resource and its amount, such as example.com/fuse=20 or hugepages-2Mi=1Gi")
	flags.Int32Var(&f.Volumes, "volumes", f.Volumes, "How many volumes a node can attach")
	return flags
}

// describe writes a fault as the arguments that start it.
func describe(f fault.Fault) string {
	words, unset := []string{string(f.Kind)}, faultFlags(&fault.Fault{})
	faultFlags(&f).VisitAll(func(flag *pflag.Flag) {
		if flag.DefValue != unset.Lookup(flag.Name).DefValue {
			words = append(words, "--"+flag.Name, sandbox.ShellQuote(flag.DefValue))
		}
	})
	return strings.Join(words, " ")
}

func listFaults(cmd *cobra.Command, simulator awssim.Remote) error {
	faults, err := simulator.Faults(cmd.Context())
	if err != nil {
		return err
	}
	if len(faults) == 0 {
		cmd.Println("No faults.")
	}
	for _, f := range faults {
		cmd.Println(describe(f))
	}
	return nil
}

func clearFaults(cmd *cobra.Command, simulator awssim.Remote) error {
	if err := simulator.ClearFaults(cmd.Context()); err != nil {
		return err
	}
	cmd.Println("No faults.")
	return nil
}
