package aws

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/internal/names"
)

// rolePolicies names the AWS managed policies of each kind of role.
var rolePolicies = map[cloud.RolePurpose][]string{cloud.NodeRole: names.NodePolicies, cloud.FargateRole: names.FargatePolicies}

// RoleARN implements cloud.Roles.
func (p *Provider) RoleARN(ctx context.Context, name string) (string, error) {
	var reply *iam.GetRoleOutput
	err := p.iamChecks.run(ctx, p.clock.Now(), func(ctx context.Context) (err error) {
		reply, err = p.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
		return err
	})
	switch {
	case err == nil:
		return lo.FromPtr(reply.Role.Arn), nil
	case calls.Code(err) == noSuchEntity:
		return "", cloud.NewConfigError("", "no IAM role is named %s", name)
	}
	cluster, err := p.clusterInfo(ctx, anyAge)
	if err != nil {
		return "", err
	}
	role, err := cluster.iamARN("role/" + name)
	return role.String(), err
}

// newRoleName returns the name for a new role. The role gets no path, because aws-auth cannot match one.
func newRoleName(owner cloud.RoleOwner) string { return names.PoolPrefix + string(owner.UID) }

// roleNames returns the names that the owner's role may have. The recorded one comes first, so that the role survives
// an upgrade, or a restore under a new UID.
func roleNames(owner cloud.RoleOwner) []string {
	if recorded := path.Base(owner.RoleARN); strings.HasPrefix(recorded, names.PoolPrefix) {
		return lo.Uniq([]string{recorded, newRoleName(owner)})
	}
	return []string{newRoleName(owner)}
}

// ownRole returns nil if there is no role of this name.
func (p *Provider) ownRole(ctx context.Context, name, owner string) (*types.Role, error) {
	reply, err := p.iam.GetRole(calls.WithRequestTimeout(ctx, iamTimeout), &iam.GetRoleInput{RoleName: &name})
	switch {
	case calls.Code(err) == noSuchEntity:
		return nil, nil
	case calls.Unanswered(err):
		return nil, iamLookupError("the IAM role "+name, err)
	case err != nil:
		return nil, asRefusal(err)
	}
	tags := lo.Associate(reply.Role.Tags, func(t types.Tag) (string, string) { return lo.FromPtr(t.Key), lo.FromPtr(t.Value) })
	return reply.Role, p.checkOwner("the IAM role "+name, owner, tags)
}

// EnsureRole implements cloud.Roles. It attaches what is missing, and detaches nothing that a user has added.
func (p *Provider) EnsureRole(ctx context.Context, owner cloud.RoleOwner, purpose cloud.RolePurpose) (string, error) {
	cluster, err := p.clusterInfo(ctx, anyAge)
	if err != nil {
		return "", err
	}
	role, err := p.findOrCreateRole(ctx, cluster, owner, purpose)
	if err != nil {
		return "", err
	}
	attached, err := p.attachedPolicies(ctx, role)
	if err != nil {
		return "", err
	}
	wanted, err := p.policiesFor(cluster, purpose)
	if err != nil {
		return "", err
	}
	for _, policy := range lo.Without(wanted, attached...) {
		_, err := p.iam.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: role.RoleName, PolicyArn: &policy})
		if calls.Code(err) == noSuchEntity {
			return "", cloud.NewConfigError("", "attaching %s, which `fleetwright bootstrap apply` makes if AWS does not: %s",
				policy, calls.Message(err))
		} else if err != nil {
			return "", asRefusal(err)
		}
	}
	return lo.FromPtr(role.Arn), nil
}

func (p *Provider) policiesFor(cluster clusterInfo, purpose cloud.RolePurpose) ([]string, error) {
	ipv6, err := cluster.iamARN("policy/" + names.IPv6Policy(cluster.Name, p.config.Region))
	policies := lo.Map(rolePolicies[purpose], func(name string, _ int) string {
		return "arn:" + ipv6.Partition + ":iam::aws:policy/" + name
	})
	if cluster.ipv6 && purpose == cloud.NodeRole {
		policies = append(policies, ipv6.String())
	}
	return policies, err
}

func (p *Provider) findOrCreateRole(
	ctx context.Context, cluster clusterInfo, owner cloud.RoleOwner, purpose cloud.RolePurpose,
) (*types.Role, error) {
	for _, name := range roleNames(owner) {
		if role, err := p.ownRole(ctx, name, owner.Name); role != nil || err != nil {
			return role, err
		}
	}
	trust, err := p.trustPolicy(cluster, purpose)
	if err != nil {
		return nil, err
	}
	tags := p.ownerTags(owner.Name, nil)
	reply, err := p.iam.CreateRole(ctx, &iam.CreateRoleInput{
		RoleName: new(newRoleName(owner)), AssumeRolePolicyDocument: &trust,
		Description: new("For " + owner.Name + " in the cluster " + cluster.Name),
		Tags:        calls.Pairs(tags, func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} }),
	})
	return lo.FromPtr(reply).Role, asRefusal(err)
}

// trustPolicy lets Fargate assume a role for this cluster's profiles only.
func (p *Provider) trustPolicy(cluster clusterInfo, purpose cloud.RolePurpose) (string, error) {
	type statement struct {
		Effect, Action string
		Principal      struct{ Service string }
		Condition      struct{ ArnLike map[string]string } `json:",omitzero"`
	}
	trust := statement{Effect: "Allow", Action: "sts:AssumeRole"}
	trust.Principal.Service = names.PartitionOf(p.config.Region).EC2Principal
	if purpose == cloud.FargateRole {
		profiles, err := arn.Parse(cluster.arn)
		if err != nil {
			return "", fmt.Errorf("reading the cluster's ARN: %w", err)
		}
		profiles.Resource = "fargateprofile/" + cluster.Name + "/*"
		trust.Principal.Service = "eks-fargate-pods.amazonaws.com"
		trust.Condition.ArnLike = map[string]string{"aws:SourceArn": profiles.String()}
	}
	document, err := json.Marshal(struct {
		Version   string
		Statement []statement
	}{"2012-10-17", []statement{trust}})
	return string(document), err
}

func (p *Provider) attachedPolicies(ctx context.Context, role *types.Role) ([]string, error) {
	pages := iam.NewListAttachedRolePoliciesPaginator(p.iam, &iam.ListAttachedRolePoliciesInput{RoleName: role.RoleName})
	policies, err := calls.All(ctx, pages, func(page *iam.ListAttachedRolePoliciesOutput) []string {
		return lo.Map(page.AttachedPolicies, func(policy types.AttachedPolicy, _ int) string { return lo.FromPtr(policy.PolicyArn) })
	})
	return policies, asRefusal(err)
}

// DeleteRole implements cloud.Roles.
func (p *Provider) DeleteRole(ctx context.Context, owner cloud.RoleOwner) error {
	// Earlier releases named roles by a hash. Such a role is not in the status if its group was never created, so look
	// for that name too.
	hashed := names.Hashed(names.PoolPrefix, p.profilePath(owner.Name))
	for _, name := range lo.Uniq(append(roleNames(owner), hashed)) {
		role, err := p.ownRole(ctx, name, owner.Name)
		if err == nil && role != nil {
			err = p.deleteRole(ctx, role)
		}
		if err != nil && !errors.Is(err, cloud.ErrNotOwned) {
			return err
		}
	}
	return nil
}

func (p *Provider) deleteRole(ctx context.Context, role *types.Role) error {
	attached, err := p.attachedPolicies(ctx, role)
	if err != nil {
		return err
	}
	for _, policy := range attached {
		input := &iam.DetachRolePolicyInput{RoleName: role.RoleName, PolicyArn: &policy}
		if err := errorOnly(p.iam.DetachRolePolicy(ctx, input)); err != nil {
			return err
		}
	}
	return errorOnly(p.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: role.RoleName}))
}
