package bootstrap

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/cfn"
	"github.com/fleetwright/fleetwright/pkg/cli/internal/stacks"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
)

// attempts is generous, since a stack is followed for a quarter of an hour and more.
const attempts = 8

// account is the AWS account that a command works on, and the user who runs it.
type account struct {
	command         *cobra.Command
	region, profile string
	yes             bool

	config sdk.Config
	id     string
}

func newAccount(command *cobra.Command) *account {
	a := &account{command: command}
	command.Flags().StringVar(&a.region, "region", "", "AWS region (default: that of the environment or profile)")
	command.Flags().StringVar(&a.profile, "profile", "", "AWS profile (default: that of the environment)")
	command.Flags().BoolVarP(&a.yes, "yes", "y", false, "Go ahead without asking")
	return a
}

func (a *account) connect(ctx context.Context) (err error) {
	a.config, err = config.LoadDefaultConfig(ctx, config.WithRegion(a.region), config.WithSharedConfigProfile(a.profile))
	if err != nil {
		return err
	}
	if a.config.Region == "" {
		return errors.New("no AWS region is set: add --region")
	}
	caller, err := sts.NewFromConfig(a.config).GetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return fmt.Errorf("signing in to AWS: %w", err)
	}
	a.id = lo.FromPtr(caller.Account)
	return nil
}

func (a *account) stack(cluster, owner string, approve func([]cfn.Change) error) cfn.Stack {
	name := names.Stack(cluster)
	return cfn.Stack{
		Client: cloudformation.NewFromConfig(a.config, func(o *cloudformation.Options) { o.RetryMaxAttempts = attempts }),
		Name:   name, Owner: owner, Progress: a.command.ErrOrStderr(),
		Approve: func(changes []cfn.Change) error {
			table := tabwriter.NewWriter(a.command.ErrOrStderr(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(table, "Changes to the stack %s, in the account %s and the region %s:\n\n", name, a.id, a.config.Region)
			for _, change := range changes {
				fmt.Fprintf(table, "  %s\t%s\t%s\n", change.Verb, change.Type, change.ID)
			}
			fmt.Fprintln(table)
			if err := table.Flush(); err != nil {
				return err
			}
			return approve(changes)
		},
	}
}

func (a *account) confirm(ctx context.Context) error {
	if a.yes {
		return nil
	}
	a.command.PrintErr("Go ahead? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.command.InOrStdin()).ReadString('\n') // No input is a no.
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	}
	return errors.New("nothing was changed: answer y, or add --yes")
}

// ensureServiceRoles makes the roles that AWS's own services need once in each account. A stack cannot hold them,
// since it would fail where they exist.
func (a *account) ensureServiceRoles(ctx context.Context, b stacks.Bootstrap) {
	client := iam.NewFromConfig(a.config)
	for _, service := range b.LinkedServices() {
		_, err := client.CreateServiceLinkedRole(ctx, &iam.CreateServiceLinkedRoleInput{AWSServiceName: &service})
		if _, exists := errors.AsType[*iamtypes.InvalidInputException](err); err != nil && !exists {
			a.command.PrintErrf("warning: %v\nUnless the account has it, have someone run: "+
				"aws iam create-service-linked-role --aws-service-name %s\n", err, service)
		}
	}
}

// deleteStack refuses while the controller's instances run, since nothing would be left that could end them.
func (a *account) deleteStack(ctx context.Context, cluster, owner string) (existed bool, err error) {
	if err := stacks.CheckClusterName(cluster); err != nil {
		return false, err
	}
	if err := a.connect(ctx); err != nil {
		return false, err
	}
	running, err := a.instancesOf(ctx, cluster)
	if err != nil {
		return false, err
	}
	if len(running) > 0 {
		return false, fmt.Errorf("the cluster still has instances that Fleetwright launched (%d, such as %s)\n"+
			"Delete the Provisioners and pools, and wait until they are gone. "+
			"If the controller is gone, terminate the instances tagged %s=%s",
			len(running), running[0], v1alpha1.TagCluster, cluster)
	}
	stack := a.stack(cluster, owner, func([]cfn.Change) error { return a.confirm(ctx) })
	existed, err = stack.Delete(ctx)
	switch {
	case err != nil:
		return existed, err
	case existed:
		a.command.Printf("Deleted the stack %s in %s.\n", stack.Name, a.config.Region)
	default:
		a.command.Printf("There is no stack %s in %s.\n", stack.Name, a.config.Region)
	}
	return existed, nil
}

func (a *account) instancesOf(ctx context.Context, cluster string) (ids []string, err error) {
	pages := ec2.NewDescribeInstancesPaginator(ec2.NewFromConfig(a.config), &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: new("tag:" + v1alpha1.TagCluster), Values: []string{cluster}},
		{Name: new("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}},
	}})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("looking for the cluster's instances: %w", err)
		}
		for _, reservation := range page.Reservations {
			ids = append(ids, lo.Map(reservation.Instances, func(i ec2types.Instance, _ int) string { return lo.FromPtr(i.InstanceId) })...)
		}
	}
	return ids, nil
}

func printTemplate(command *cobra.Command, template *cfn.Template) error {
	body, err := template.YAML()
	if err == nil {
		_, err = command.OutOrStdout().Write(body)
	}
	return err
}
