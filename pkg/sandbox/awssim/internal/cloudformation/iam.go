package cloudformation

import (
	"encoding/json"
	"errors"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
)

// Detaching passes over errors throughout: what has already gone need not be taken away.

type roleProperties struct {
	RoleName, Description, PermissionsBoundary string
	AssumeRolePolicyDocument                   json.RawMessage
	ManagedPolicyArns                          []string
}

func (r *resource) role(p roleProperties) (_ *physical, err error) {
	identities, name, trust := r.stack.iam, r.name(p.RoleName), string(p.AssumeRolePolicyDocument)
	role := identities.Role(name)
	if r.keeps(name) && role != nil {
		role.Tags, role.Description = r.tags(nil), p.Description
		err = role.SetTrust(trust)
	} else if role, err = identities.CreateRole(iam.RoleSpec{
		RoleName: name, Description: p.Description, AssumeRolePolicyDocument: trust,
		PermissionsBoundary: p.PermissionsBoundary, Tags: r.tags(nil),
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

type policyProperties struct {
	ManagedPolicyName string
	PolicyDocument    json.RawMessage
}

func (r *resource) managedPolicy(p policyProperties) (*physical, error) {
	identities := r.stack.iam
	name := r.name(p.ManagedPolicyName)
	arn := identities.ARN("policy", "", name)
	made := &physical{
		id: arn, attributes: map[string]string{"PolicyArn": arn}, remove: func() error { return identities.RemovePolicy(arn) },
	}
	if r.keeps(arn) {
		return made, identities.RewritePolicy(arn, string(p.PolicyDocument))
	}
	if err := identities.CreatePolicy(name, string(p.PolicyDocument)); err != nil {
		return nil, err
	}
	return made, nil
}

type profileProperties struct {
	InstanceProfileName string
	Roles               []string
}

func (r *resource) instanceProfile(p profileProperties) (*physical, error) {
	identities, name := r.stack.iam, r.name(p.InstanceProfileName)
	role := identities.Role(lo.FirstOrEmpty(p.Roles))
	if role == nil || len(p.Roles) != 1 {
		return nil, errors.New("an instance profile holds one role, which must exist")
	}
	var err error
	profile := identities.Profile(name)
	if !r.keeps(name) || profile == nil {
		if profile, err = identities.CreateProfile(iam.ProfileSpec{InstanceProfileName: name}); err != nil {
			return nil, err
		}
	}
	profile.Role = role
	return &physical{
		id: name, attributes: map[string]string{"Arn": profile.Arn},
		remove: func() error { identities.RemoveProfile(name); return nil },
		// CloudFormation waits until EC2 has heard of the profile.
		outcome: func() (bool, error) { return profile.UsableAt.After(r.stack.world.Now), nil },
	}, nil
}
