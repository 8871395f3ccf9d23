// Package bootstrap holds the commands that prepare an AWS account: bootstrap, create-ha-cluster and delete-ha-cluster.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/stacks"
)

const bootstrapOwner = "bootstrap"

// New returns the bootstrap command.
func New() *cobra.Command {
	command := &cobra.Command{
		Use:   "bootstrap",
		Short: "Prepare the AWS account of an existing EKS cluster",
		Long: `Print, apply or delete one CloudFormation stack with all that Fleetwright needs in AWS: the
controller's role, the nodes' role, instance profile and access entry, and the interruption queue.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	command.AddCommand(newPrint(), newApply(), newDelete())
	return command
}

func addNameFlag(command *cobra.Command, flag string, name *string) {
	command.Flags().StringVar(name, flag, "", "The EKS cluster's name (required)")
	lo.Must0(command.MarkFlagRequired(flag))
}

func addBootstrapFlags(command *cobra.Command) *stacks.Bootstrap {
	b := &stacks.Bootstrap{}
	addNameFlag(command, "cluster-name", &b.ClusterName)
	addStackFlags(command.Flags(), b)
	command.Flags().StringVar(&b.OIDCIssuer, "oidc-issuer", "", "The cluster's OIDC issuer `URL`, to use IRSA instead of Pod Identity")
	return b
}

func newPrint() *cobra.Command {
	command := &cobra.Command{
		Use:     "print",
		Short:   "Print the stack's template, with no AWS account",
		Example: "  fleetwright bootstrap print --cluster-name prod > fleetwright.yaml",
		Args:    cobra.NoArgs,
	}
	b := addBootstrapFlags(command)
	command.RunE = func(cmd *cobra.Command, _ []string) error {
		template, err := b.Template()
		if err != nil {
			return err
		}
		return printTemplate(cmd, template)
	}
	return command
}

func newApply() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply",
		Short: "Create or update the stack, and print the helm install line",
		Long: `Create the stack, or update it to match the flags. A flag that is left out keeps the value that the
stack has. It asks first only if the update deletes something or takes an earlier value away.
Run it again after a failure, after an upgrade of Fleetwright, and to change the feature gates.`,
		Example: `  fleetwright bootstrap apply --cluster-name prod
  fleetwright bootstrap apply --cluster-name prod --feature-gates MachinePools=true`,
		Args: cobra.NoArgs,
	}
	b, a := addBootstrapFlags(command), newAccount(command)
	command.RunE = func(cmd *cobra.Command, _ []string) error { return a.bootstrap(cmd.Context(), *b) }
	return command
}

func (a *account) bootstrap(ctx context.Context, b stacks.Bootstrap) error {
	if _, err := b.Template(); err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	again := &rerun{command: a.command}
	stack := a.stack(b.ClusterName, bootstrapOwner, func(changes []cfn.Change) error {
		if again.loses || slices.ContainsFunc(changes, func(change cfn.Change) bool { return change.Verb == cfn.Delete }) {
			return a.confirm(ctx)
		}
		return nil
	})
	applied, err := stack.Applied(ctx)
	if err != nil {
		return err
	}
	if applied != nil {
		earlier, err := stacks.BootstrapOf(applied)
		if err != nil {
			return err
		}
		again.bootstrap(&b, earlier)
	}
	if err := a.checkCluster(ctx, b); err != nil {
		return err
	}
	template, err := b.Template()
	if err != nil {
		return err
	}
	outputs, err := stack.Apply(ctx, template)
	if err != nil {
		return err
	}
	a.ensureServiceRoles(ctx, b)
	prerequisite := "The cluster needs the add-on eks-pod-identity-agent."
	if b.OIDCIssuer != "" {
		prerequisite = "IAM needs an OIDC provider for the cluster's issuer."
	}
	a.command.PrintErrf("\nNodes go into the subnets and security groups that you tag %s=%s.\n%s\n%s",
		v1alpha1.TagDiscovery, b.ClusterName, prerequisite, installHint)
	a.command.Println(helmLine(b, outputs))
	return nil
}

// checkCluster finds at once what CloudFormation would take minutes to fail on, or would never notice.
func (a *account) checkCluster(ctx context.Context, b stacks.Bootstrap) error {
	reply, err := eks.NewFromConfig(a.config).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &b.ClusterName})
	if _, missing := errors.AsType[*types.ResourceNotFoundException](err); missing {
		return fmt.Errorf("there is no EKS cluster named %q in %s (fleetwright create-ha-cluster makes one)",
			b.ClusterName, a.config.Region)
	} else if err != nil {
		return err
	}
	if lo.FromPtr(reply.Cluster.AccessConfig).AuthenticationMode == types.AuthenticationModeConfigMap {
		return fmt.Errorf("the cluster takes no access entries, which nodes need to join. Allow them with:\n"+
			"  aws eks update-cluster-config --name %s --access-config authenticationMode=API_AND_CONFIG_MAP", b.ClusterName)
	}
	if issuer := lo.FromPtr(lo.FromPtr(lo.FromPtr(reply.Cluster.Identity).Oidc).Issuer); b.OIDCIssuer != "" && b.OIDCIssuer != issuer {
		return fmt.Errorf("--oidc-issuer: the cluster's issuer is %s", issuer)
	}
	return nil
}

func newDelete() *cobra.Command {
	command := &cobra.Command{
		Use:     "delete",
		Short:   "Delete the stack, once Fleetwright's instances are gone",
		Example: "  fleetwright bootstrap delete --cluster-name prod",
		Args:    cobra.NoArgs,
	}
	var name string
	addNameFlag(command, "cluster-name", &name)
	a := newAccount(command)
	command.RunE = func(cmd *cobra.Command, _ []string) error {
		_, err := a.deleteStack(cmd.Context(), name, bootstrapOwner)
		return err
	}
	return command
}

const installHint = "Install Fleetwright from a clone, with image.repository and image.tag set to what `make image` built:\n\n"
