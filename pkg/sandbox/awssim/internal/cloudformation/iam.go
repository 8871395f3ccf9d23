package cloudformation

import (
	"cmp"
	"errors"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
)

// Detaching passes over errors throughout: what has already gone need not be taken away.

type roleProperties struct {
	RoleName, Path, Description, PermissionsBoundary string
	AssumeRolePolicyDocument                         document
	ManagedPolicyArns                                []string
	Tags                                             tagList
}

func (r *resource) role(p roleProperties) (_ *physical, err error) {
	identities, name, trust := r.stack.iam, r.name(p.RoleName), string(p.AssumeRolePolicyDocument)
	role := identities.Role(name)
	if r.keeps(name) && role != nil {
		role.Tags, role.Description, err = r.tags(p.Tags), p.Description, role.SetTrust(trust)
	} else if role, err = identities.CreateRole(iam.RoleSpec{
		RoleName: name, Path: p.Path, Description: p.Description, AssumeRolePolicyDocument: trust, PermissionsBoundary: p.PermissionsBoundary, Tags: r.tags(p.Tags),
	}); err != nil {
		return nil, err
	}
	for _, arn := range p.ManagedPolicyArns {
		err = errors.Join(err, identities.Attach(role, arn))
	}
	return &physical{
		id: name, attributes: map[string]string{"Arn": role.Arn, "RoleId": role.RoleID},
		detach: func() {
			for _, arn := range p.ManagedPolicyArns {
				_ = role.Detach(arn)
			}
		},
		remove: func() error { return identities.RemoveRole(role) },
	}, err
}

func (s *Service) roles(names []string) ([]*iam.Role, error) {
	return lo.MapErr(names, func(name string, _ int) (*iam.Role, error) {
		if role := s.iam.Role(name); role != nil {
			return role, nil
		}
		return nil, errors.New("the role with name " + name + " cannot be found")
	})
}

type policyProperties struct {
	ManagedPolicyName, Path string
	PolicyDocument          document
	Roles                   []string
}

func (r *resource) managedPolicy(p policyProperties) (*physical, error) {
	identities, name := r.stack.iam, r.name(p.ManagedPolicyName)
	roles, err := r.stack.roles(p.Roles)
	if err != nil {
		return nil, err
	}
	arn := identities.ARN("policy", p.Path, name)
	if r.keeps(arn) {
		err = identities.RewritePolicy(arn, string(p.PolicyDocument))
	} else if _, err = identities.CreatePolicy(iam.PolicySpec{PolicyName: name, Path: p.Path, PolicyDocument: string(p.PolicyDocument)}); err != nil {
		return nil, err
	}
	for _, role := range roles {
		err = errors.Join(err, identities.Attach(role, arn))
	}
	return &physical{
		id: arn, attributes: map[string]string{"PolicyArn": arn},
		detach: func() {
			for _, role := range roles {
				_ = role.Detach(arn)
			}
		},
		remove: func() error { return identities.RemovePolicy(arn) },
	}, err
}

type profileProperties struct {
	InstanceProfileName, Path string
	Roles                     []string
}

func (r *resource) instanceProfile(p profileProperties) (*physical, error) {
	identities, name := r.stack.iam, r.name(p.InstanceProfileName)
	roles, err := r.stack.roles(p.Roles)
	if err != nil || len(roles) != 1 {
		return nil, cmp.Or(err, errors.New("an instance profile holds one role"))
	}
	profile := identities.Profile(name)
	if !r.keeps(name) || profile == nil {
		if profile, err = identities.CreateProfile(iam.ProfileSpec{InstanceProfileName: name, Path: p.Path}); err != nil {
			return nil, err
		}
	}
	profile.Role = roles[0]
	return &physical{
		id: name, attributes: map[string]string{"Arn": profile.Arn},
		remove: func() error { identities.RemoveProfile(name); return nil },
		// CloudFormation waits until EC2 has heard of the profile.
		outcome: func() (bool, error) { return profile.UsableAt.After(r.stack.world.Now), nil },
	}, nil
}
