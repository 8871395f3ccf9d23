package cloudformation

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

type stackView struct {
	StackID, StackName, Description, StackStatus, StackStatusReason string
	CreationTime                                                    time.Time
	Outputs                                                         []output
	Tags                                                            core.Tags
}

func (s *stack) view() stackView {
	return stackView{s.id, s.name, s.target.Description, s.status, s.reason, s.createdAt, s.outputs, s.target.tags}
}

func (s *Service) describeStacks(_ *core.Call, in stackInput) (out struct{ Stacks []stackView }, _ error) {
	if in.StackName == "" {
		out.Stacks = lo.FilterMap(s.stacks, func(st *stack, _ int) (stackView, bool) { return st.view(), st.status != deleted })
		return out, nil
	}
	st, err := s.stack(in.StackName)
	if err == nil {
		out.Stacks = []stackView{st.view()}
	}
	return out, err
}

type eventsOutput struct {
	StackEvents []event
	NextToken   string
}

func (s *Service) describeStackEvents(c *core.Call, in stackInput) (out eventsOutput, _ error) {
	st, err := s.stack(in.StackName)
	if err != nil {
		return out, invalid("Stack [%s] does not exist", in.StackName)
	}
	out.StackEvents, out.NextToken, err = core.OrderedPage(c, core.Paging{Token: in.NextToken, Default: 100}, st.events)
	return out, err
}

// describeStackResources returns each resource's latest event, which has the same fields.
func (s *Service) describeStackResources(_ *core.Call, in stackInput) (out struct{ StackResources []event }, _ error) {
	st, err := s.stack(in.StackName)
	if err == nil {
		out.StackResources = lo.Map(slices.Concat(core.Sorted(st.resources), st.leaving),
			func(r *resource, _ int) event { return r.latest })
	}
	return out, err
}

func (s *Service) getTemplate(_ *core.Call, in stackInput) (out struct{ TemplateBody string }, _ error) {
	st, err := s.stack(in.StackName)
	if err == nil {
		out.TemplateBody = st.target.body
	}
	return out, err
}
