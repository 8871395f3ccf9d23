package bootstrap

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/stacks"
)

const clusterOwner = "create-ha-cluster"

// NewCreateCluster returns the create-ha-cluster command.
func NewCreateCluster() *cobra.Command {
	command := &cobra.Command{
		Use:   clusterOwner,
		Short: "Create a highly available EKS cluster that is ready for Fleetwright",
		Long: `Create one CloudFormation stack: a VPC over three zones with a NAT gateway in each, an EKS control
plane, its add-ons, three system nodes, and all that "fleetwright bootstrap" makes.

It shows what it will create and asks first. Then it follows the stack, writes a kubeconfig entry
and prints the helm install line. Run it again after a failure or an interruption, or to change
the feature gates. A flag that is then left out keeps the value that the stack has.`,
		Example: `  fleetwright create-ha-cluster --name prod --region eu-west-1
  fleetwright create-ha-cluster --name prod --dry-run > cluster.yaml`,
		Args: cobra.NoArgs,
	}
	var c stacks.Cluster
	a, flags := newAccount(command), command.Flags()
	addNameFlag(command, "name", &c.ClusterName)
	addStackFlags(flags, &c.Bootstrap)
	flags.StringVar(&c.Version, "kubernetes-version", "", "Kubernetes version, such as 1.34 (default: that of EKS)")
	flags.TextVar(&c.CIDR, "cidr", netip.MustParsePrefix("10.0.0.0/16"), "The VPC's `network`, of a size from /16 to /22")
	flags.StringSliceVar(&c.Zones, "zones", nil, "Three zones (default: the first three that EKS accepts, which --dry-run cannot check)")
	flags.StringSliceVar(&c.APIAccess, "api-access", []string{"0.0.0.0/0"}, "Networks outside the VPC that can reach the API server")
	flags.StringVar(&c.SystemInstanceType, "system-instance-type", "m6i.large", "Instance type of the system nodes")
	dryRun := flags.Bool("dry-run", false, "Only print the template, with no AWS account")
	kubeconfig := addKubeconfigFlag(flags)
	command.RunE = func(cmd *cobra.Command, _ []string) error {
		template, err := c.Template()
		switch {
		case err != nil:
			return err
		case *dryRun:
			return printTemplate(cmd, template)
		default:
			return a.createCluster(cmd.Context(), c, kubeconfig)
		}
	}
	return command
}

func (a *account) createCluster(ctx context.Context, c stacks.Cluster, kubeconfig kubeconfig) error {
	if err := kubeconfig.check(); err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	stack := a.stack(c.ClusterName, clusterOwner, func(changes []cfn.Change) error {
		if slices.ContainsFunc(changes, func(change cfn.Change) bool { return change.Verb != cfn.Create && stacks.IsNetwork(change.ID) }) {
			return errors.New("a cluster's network cannot change: leave out --cidr and --zones")
		}
		createsCluster := func(change cfn.Change) bool { return change.Verb == cfn.Create && change.ID == stacks.ControlPlane }
		if slices.ContainsFunc(changes, createsCluster) {
			a.command.PrintErrln("The control plane, three NAT gateways and three nodes are paid for by the hour.")
		}
		return a.confirm(ctx)
	})
	if err := a.complete(ctx, stack, &c); err != nil {
		return err
	}
	template, err := c.Template()
	if err != nil {
		return err
	}
	outputs, err := stack.Apply(ctx, template)
	if err != nil {
		return err
	}
	a.ensureServiceRoles(ctx, c.Bootstrap)
	if err := kubeconfig.add(a, c.ClusterName, outputs); err != nil {
		return err
	}
	a.command.PrintErrf("\nkubectl's context is now %s.\n%s", outputs[stacks.OutputClusterARN], installHint)
	a.command.Println(helmLine(c.Bootstrap, outputs))
	return nil
}

// complete gives a new cluster its zones, and one that exists the options that were left out.
func (a *account) complete(ctx context.Context, stack cfn.Stack, c *stacks.Cluster) error {
	applied, err := stack.Applied(ctx)
	if err != nil {
		return err
	}
	if applied == nil {
		c.Zones, err = a.chooseZones(ctx, *c)
		return err
	}
	earlier, err := stacks.ClusterOf(applied)
	if err == nil {
		(&rerun{command: a.command}).cluster(c, earlier)
	}
	return err
}

// NewDeleteCluster returns the delete-ha-cluster command.
func NewDeleteCluster() *cobra.Command {
	command := &cobra.Command{
		Use:   "delete-ha-cluster",
		Short: "Delete a cluster that create-ha-cluster made",
		Long: `Delete the cluster's stack and its kubeconfig entry. First delete the Provisioners and pools, and
any Service or Ingress with a load balancer: the VPC cannot go while something is in it.`,
		Example: "  fleetwright delete-ha-cluster --name prod --region eu-west-1",
		Args:    cobra.NoArgs,
	}
	var name string
	addNameFlag(command, "name", &name)
	a, kubeconfig := newAccount(command), addKubeconfigFlag(command.Flags())
	command.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := kubeconfig.check(); err != nil {
			return err
		}
		existed, err := a.deleteStack(cmd.Context(), name, clusterOwner)
		if err != nil || !existed { // With no stack, an entry of that name is for a cluster that someone else made.
			return err
		}
		return kubeconfig.remove(a, name)
	}
	return command
}
