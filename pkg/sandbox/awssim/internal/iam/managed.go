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

// PolicySpec asks for a managed policy.
type PolicySpec struct {
	PolicyName, Path, PolicyDocument string
	Tags                             core.Tags
}

// CreatePolicy makes a managed policy, and returns its ARN.
func (s *Service) CreatePolicy(spec PolicySpec) (string, error) {
	common, err := s.newEntity("policy", spec.Path, spec.PolicyName, 128, spec.Tags)
	if err != nil {
		return "", err
	}
	if s.policies[common.Arn] != nil {
		return "", conflict("EntityAlreadyExists", "A policy called %s already exists. Duplicate names are not allowed.", spec.PolicyName)
	}
	parsed, err := parseDocument(spec.PolicyDocument, managedPolicySize)
	if err != nil {
		return "", err
	}
	s.policies[common.Arn] = &managedPolicy{common, spec.PolicyName, uniqueID("ANPA", s.world.UUID()), "v1", parsed}
	return common.Arn, nil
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

func (s *Service) createPolicy(c *core.Call, in PolicySpec) (policyOutput, error) {
	access := core.Access{Resource: s.ARN("policy", in.Path, in.PolicyName), RequestTags: in.Tags}
	if err := c.AuthorizeCreation(access, "iam:TagPolicy"); err != nil {
		return policyOutput{}, err
	}
	arn, err := s.CreatePolicy(in)
	return policyOutput{s.policies[arn]}, err
}

func (s *Service) getPolicy(c *core.Call, in struct{ PolicyArn string }) (policyOutput, error) {
	if err := c.Authorize(core.Access{Resource: in.PolicyArn}); err != nil {
		return policyOutput{}, err
	}
	if s.policies[in.PolicyArn] == nil {
		return policyOutput{}, noSuchEntity("Policy %s was not found.", in.PolicyArn)
	}
	return policyOutput{s.policies[in.PolicyArn]}, nil
}

func (s *Service) deletePolicy(c *core.Call, in struct{ PolicyArn string }) (core.None, error) {
	if _, err := s.getPolicy(c, in); err != nil {
		return core.None{}, err
	}
	return core.None{}, s.RemovePolicy(in.PolicyArn)
}
