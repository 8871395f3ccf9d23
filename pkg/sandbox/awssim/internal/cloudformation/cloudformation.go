// Package cloudformation simulates stacks, which make their resources in the other simulated services.
package cloudformation

import (
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/eks"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/iam"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Service holds the account's stacks.
type Service struct {
	world *core.World
	iam   *iam.Service
	ec2   *ec2.Service
	eks   *eks.Service
	sqs   *sqs.Service
	// stacks is oldest first, and keeps those that were deleted.
	stacks []*stack
}

// New returns a service with no stack, in the account of the clusters and queues.
func New(clusters *eks.Service, queues *sqs.Service) *Service {
	return &Service{world: clusters.World, iam: clusters.IAM, ec2: clusters.EC2, eks: clusters, sqs: queues}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "cloudformation", Protocol: wire.Query, Actions: map[string]core.Handler{
		"CreateStack":            core.Op(s.createStack),
		"UpdateStack":            core.Op(s.updateStack),
		"ContinueUpdateRollback": core.Op(s.continueUpdateRollback),
		"DeleteStack":            core.Op(s.deleteStack),
		"DescribeStacks":         core.Op(s.describeStacks),
		"DescribeStackEvents":    core.Op(s.describeStackEvents),
		"DescribeStackResources": core.Op(s.describeStackResources),
		"GetTemplate":            core.Op(s.getTemplate),
	}}
}

func invalid(format string, args ...any) error { return wire.Query.Invalid(format, args...) }

// stack finds a stack by name or id. A deleted one has only its id.
func (s *Service) stack(nameOrID string) (*stack, error) {
	found, exists := lo.Find(s.stacks, func(st *stack) bool { return st.id == nameOrID || st.name == nameOrID && st.status != deleted })
	if !exists {
		return nil, invalid("Stack with id %s does not exist", nameOrID)
	}
	return found, nil
}

type stackInput struct {
	StackName, TemplateBody, NextToken string
	Capabilities                       []string
	Tags                               core.Tags
}

type stackID struct{ StackID string }

var stackName = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)

func (s *Service) createStack(c *core.Call, in stackInput) (_ stackID, err error) {
	if !stackName.MatchString(in.StackName) {
		return stackID{}, invalid("Value '%s' at 'stackName' failed to satisfy constraint: Member must "+
			"satisfy regular expression pattern: %s", in.StackName, stackName)
	}
	if _, err := s.stack(in.StackName); err == nil {
		return stackID{}, wire.Errorf("AlreadyExistsException", "Stack [%s] already exists", in.StackName)
	}
	st := &stack{
		Service: s, id: s.world.Region.ARN("cloudformation", "stack/"+in.StackName+"/"+s.world.UUID()), name: in.StackName, host: c.Host,
		createdAt: s.world.Now, resources: map[string]*resource{},
	}
	if st.target, err = st.define(in); err != nil {
		return stackID{}, err
	}
	s.stacks = append(s.stacks, st)
	st.enter(creating, "User Initiated")
	return stackID{st.id}, nil
}

func (s *Service) updateStack(_ *core.Call, in stackInput) (stackID, error) {
	st, err := s.stack(in.StackName)
	if err != nil {
		return stackID{}, invalid("Stack [%s] does not exist", in.StackName)
	}
	if !slices.Contains([]string{created, updated, updateRolledBack}, st.status) {
		return stackID{}, invalid("Stack:%s is in %s state and can not be updated.", st.id, st.status)
	}
	next, err := st.define(in)
	if err != nil {
		return stackID{}, err
	}
	if !st.differs(next) {
		return stackID{}, invalid("No updates are to be performed.")
	}
	st.target = next
	st.enter(updating, "User Initiated")
	return stackID{st.id}, nil
}

func (s *Service) continueUpdateRollback(_ *core.Call, in stackInput) (core.None, error) {
	st, err := s.stack(in.StackName)
	if err != nil {
		return core.None{}, err
	}
	if st.status != updateRollbackFailed {
		return core.None{}, invalid("ContinueUpdateRollback cannot be called from current stack status %s", st.status)
	}
	st.enter(updateRollingBack, "User Initiated")
	return core.None{}, nil
}

func (s *Service) deleteStack(_ *core.Call, in stackInput) (out core.None, _ error) {
	st, _ := s.stack(in.StackName) // Deleting what does not exist succeeds.
	switch {
	case st == nil || st.status == deleting || st.status == deleted:
		return out, nil
	case strings.HasPrefix(st.status, "UPDATE") && lo.HasKey(phases, st.status):
		return out, invalid("Stack [%s] cannot be deleted while in status %s", st.name, st.status)
	}
	st.enter(deleting, "User Initiated")
	return out, nil
}
