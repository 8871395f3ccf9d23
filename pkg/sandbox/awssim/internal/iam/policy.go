package iam

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// Policy is a document in IAM's policy language.
type Policy struct {
	Version, ID string
	Statement   core.OneOrMany[statement]
}

type statement struct {
	Sid, Effect string
	// Principal holds names by their kind, such as Service.
	Principal map[string]core.OneOrMany[string]
	Action    core.OneOrMany[string]
	Resource  core.OneOrMany[string]
	// Condition holds values by operator and key.
	Condition map[string]map[string]core.OneOrMany[string]
}

// ParsePolicy reads a document, and refuses a condition that the simulator could not evaluate.
func ParsePolicy(document string) (Policy, error) {
	var policy Policy
	if err := core.DecodeStrictly(document, &policy); err != nil {
		return policy, fmt.Errorf("syntax errors in policy: %w", err)
	}
	if len(policy.Statement) == 0 {
		return policy, errors.New("the policy has no statement")
	}
	for _, s := range policy.Statement {
		if s.Effect != "Allow" && s.Effect != "Deny" || len(s.Action) == 0 {
			return policy, errors.New("each statement needs an action, and the effect Allow or Deny")
		}
		for name := range s.Condition {
			if operators[strings.TrimSuffix(name, ifExists)] == nil {
				return policy, fmt.Errorf("the simulator does not know the condition operator %s", name)
			}
		}
	}
	return policy, nil
}

// Admits reports whether a resource's policy, or a role's trust policy, lets a service in.
func (p Policy) Admits(service string, access core.Access) bool {
	naming := lo.Filter(p.Statement, func(s statement, _ int) bool {
		return slices.Contains(s.Principal["Service"], service) || slices.Contains(s.Principal["AWS"], "*")
	})
	return decide(naming, access) == allowed
}

func (s statement) covers(access core.Access) bool {
	action := func(pattern string) bool { return actionMatches(pattern, access.Action) }
	resource := func(pattern string) bool { return core.Glob(pattern, access.Resource) }
	onResource := len(s.Resource) == 0 || slices.ContainsFunc(s.Resource, resource) // A trust policy names no resource.
	return slices.ContainsFunc(s.Action, action) && onResource && s.conditionsHold(access)
}

func actionMatches(pattern string, action string) bool {
	return core.Glob(strings.ToLower(pattern), strings.ToLower(action))
}
