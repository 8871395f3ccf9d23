package iam

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

type managedPolicy struct {
	entity
	PolicyName, PolicyID, DefaultVersionID string
	document                               document
}

// CreatePolicy makes a managed policy.
func (s *Service) CreatePolicy(name, text string) error {
	common, err := s.newEntity("policy", "", name, 128, nil)
	if err != nil {
		return err
	}
	if s.policies[common.Arn] != nil {
		return conflict("EntityAlreadyExists", "A policy called %s already exists. Duplicate names are not allowed.", name)
	}
	parsed, err := parseDocument(text, managedPolicySize)
	if err != nil {
		return err
	}
	s.policies[common.Arn] = &managedPolicy{common, name, uniqueID("ANPA", s.world.UUID()), "v1", parsed}
	return nil
}

// RewritePolicy replaces what a managed policy says.
func (s *Service) RewritePolicy(arn, text string) error {
	if s.policies[arn] == nil {
		return noSuchEntity("Policy %s was not found.", arn)
	}
	parsed, err := parseDocument(text, managedPolicySize)
	if err == nil {
		s.policies[arn].document = parsed
	}
	return err
}

// RemovePolicy deletes a managed policy that no role has.
func (s *Service) RemovePolicy(arn string) error {
	if lo.SomeBy(lo.Values(s.roles), func(r *Role) bool { return slices.Contains(r.attached, arn) }) {
		return conflict("DeleteConflict", "Cannot delete a policy attached to entities.")
	}
	delete(s.policies, arn)
	return nil
}

type policyOutput struct{ Policy *managedPolicy }

func (s *Service) getPolicy(c *core.Call, in struct{ PolicyArn string }) (policyOutput, error) {
	if err := c.Authorize(core.Access{Resource: in.PolicyArn}); err != nil {
		return policyOutput{}, err
	}
	if s.policies[in.PolicyArn] == nil {
		return policyOutput{}, noSuchEntity("Policy %s was not found.", in.PolicyArn)
	}
	return policyOutput{s.policies[in.PolicyArn]}, nil
}
