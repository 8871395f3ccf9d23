package aws

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/internal/names"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// rolePolicies names the AWS managed policies of each kind of role.
var rolePolicies = map[cloud.RolePurpose][]string{cloud.NodeRole: names.NodePolicies, cloud.FargateRole: names.FargatePolicies}

// RoleARN implements cloud.Roles.
func (p *Provider) RoleARN(ctx context.Context, name string) (string, error) {
	reply, err := p.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if calls.Code(err) == noSuchEntity {
		return "", problem("no IAM role is named %s", name)
	} else if err != nil {
		return "", refusal(err)
	}
	return lo.FromPtr(reply.Role.Arn), nil
}

// roleName holds the region, since IAM is global. The role has no path, which aws-auth could not match.
func (p *Provider) roleName(owner string) string {
	return names.Hashed(names.PoolPrefix, p.profilePath(owner))
}

// ownRole returns nil if the owner has no role.
func (p *Provider) ownRole(ctx context.Context, owner string) (*types.Role, error) {
	name := p.roleName(owner)
	reply, err := p.iam.GetRole(ctx, &iam.GetRoleInput{RoleName: &name})
	if calls.Code(err) == noSuchEntity {
		return nil, nil
	} else if err != nil {
		return nil, refusal(err)
	}
	tags := lo.Associate(reply.Role.Tags, func(t types.Tag) (string, string) { return lo.FromPtr(t.Key), lo.FromPtr(t.Value) })
	return reply.Role, p.checkOwner("the IAM role "+name, owner, tags)
}

// EnsureRole implements cloud.Roles. It attaches what is missing, and detaches nothing that a user has added.
func (p *Provider) EnsureRole(ctx context.Context, owner string, purpose cloud.RolePurpose) (string, error) {
	role, err := p.ownRole(ctx, owner)
	if err == nil && role == nil {
		role, err = p.createRole(ctx, owner, purpose)
	}
	if err != nil {
		return "", err
	}
	attached, err := p.attachedPolicies(ctx, role)
	if err != nil {
		return "", err
	}
	location, err := arn.Parse(lo.FromPtr(role.Arn))
	if err != nil {
		return "", err
	}
	for _, name := range rolePolicies[purpose] {
		if policy := "arn:" + location.Partition + ":iam::aws:policy/" + name; !slices.Contains(attached, policy) {
			if err := done(p.iam.AttachRolePolicy(ctx, &iam.AttachRolePolicyInput{RoleName: role.RoleName, PolicyArn: &policy})); err != nil {
				return "", err
			}
		}
	}
	return location.String(), nil
}

func (p *Provider) createRole(ctx context.Context, owner string, purpose cloud.RolePurpose) (*types.Role, error) {
	cluster, err := p.clusterInfo(ctx, anyAge)
	if err != nil {
		return nil, err
	}
	trust, err := trustPolicy(cluster, purpose)
	if err != nil {
		return nil, err
	}
	reply, err := p.iam.CreateRole(ctx, &iam.CreateRoleInput{
		RoleName: new(p.roleName(owner)), AssumeRolePolicyDocument: &trust, Description: new("For " + owner + " in the cluster " + cluster.Name),
		Tags: calls.Pairs(p.ownerTags(owner, nil), func(key, value *string) types.Tag { return types.Tag{Key: key, Value: value} }),
	})
	return lo.FromPtr(reply).Role, refusal(err)
}

// trustPolicy lets Fargate assume a role for this cluster's profiles only.
func trustPolicy(cluster clusterInfo, purpose cloud.RolePurpose) (string, error) {
	type statement struct {
		Effect, Action string
		Principal      struct{ Service string }
		Condition      struct{ ArnLike map[string]string } `json:",omitzero"`
	}
	trust := statement{Effect: "Allow", Action: "sts:AssumeRole"}
	trust.Principal.Service = "ec2.amazonaws.com"
	if purpose == cloud.FargateRole {
		profiles, err := arn.Parse(cluster.arn)
		if err != nil {
			return "", fmt.Errorf("reading the cluster's ARN: %w", err)
		}
		profiles.Resource = "fargateprofile/" + cluster.Name + "/*"
		trust.Principal.Service, trust.Condition.ArnLike = "eks-fargate-pods.amazonaws.com", map[string]string{"aws:SourceArn": profiles.String()}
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
	return policies, refusal(err)
}

// DeleteRole implements cloud.Roles.
func (p *Provider) DeleteRole(ctx context.Context, owner string) error {
	role, err := p.ownRole(ctx, owner)
	if err != nil || role == nil {
		return lo.Ternary(errors.Is(err, cloud.ErrForeign), nil, err)
	}
	attached, err := p.attachedPolicies(ctx, role)
	if err != nil {
		return err
	}
	for _, policy := range attached {
		if err := done(p.iam.DetachRolePolicy(ctx, &iam.DetachRolePolicyInput{RoleName: role.RoleName, PolicyArn: &policy})); err != nil {
			return err
		}
	}
	return done(p.iam.DeleteRole(ctx, &iam.DeleteRoleInput{RoleName: role.RoleName}))
}
