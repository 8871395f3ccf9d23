// Package elb simulates the target groups of Elastic Load Balancing. It has no load balancers or traffic: each group
// counts as used by a load balancer of its own.
package elb

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/ec2"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

const (
	service        = "elasticloadbalancing"
	delayAttribute = "deregistration_delay.timeout_seconds"
	defaultDelay   = 300 * time.Second
	longestDelay   = 3600
	largestPage    = 400
)

var groupName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9-]{0,30}[a-zA-Z0-9])?$`)

// Service holds the account's target groups.
type Service struct {
	world *core.World
	ec2   *ec2.Service
	// groups is by name.
	groups map[string]*group
}

type groupSettings struct {
	Protocol, VpcID, TargetType string
	Port                        int
}

type group struct {
	groupSettings
	TargetGroupArn, TargetGroupName string
	LoadBalancerArns                []string

	delay   time.Duration
	targets map[target]*registration
}

// New returns a service with no target group.
func New(world *core.World, compute *ec2.Service) *Service {
	return &Service{world: world, ec2: compute, groups: map[string]*group{}}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: service, Protocol: wire.Query, Actions: map[string]core.Handler{
		"CreateTargetGroup":           core.Op(s.createGroup),
		"DescribeTargetGroups":        core.Op(s.describeGroups),
		"DeleteTargetGroup":           onGroup(s, s.deleteGroup),
		"ModifyTargetGroupAttributes": onGroup(s, (*group).modifyAttributes),
		"RegisterTargets":             onGroup(s, s.register),
		"DeregisterTargets":           onGroup(s, s.deregister),
		"DescribeTargetHealth":        onGroup(s, s.describeHealth),
	}}
}

// onGroup makes the handler of an action on the group whose ARN it gives.
func onGroup[In, Out any](s *Service, run func(*group, In) (Out, error)) core.Handler {
	return core.Op(func(c *core.Call, in In) (out Out, _ error) {
		arn := c.Form.Get("TargetGroupArn")
		for _, g := range s.groups {
			if g.TargetGroupArn == arn {
				return run(g, in)
			}
		}
		return out, notFound()
	})
}

func notFound() error {
	return wire.Errorf("TargetGroupNotFound", "One or more target groups not found")
}

type createInput struct {
	groupSettings
	Name string
}

type groupsOutput struct {
	TargetGroups []*group
	NextMarker   string
}

func (s *Service) createGroup(_ *core.Call, in createInput) (groupsOutput, error) {
	in.TargetType = cmp.Or(in.TargetType, instanceTargets)
	switch {
	case !groupName.MatchString(in.Name):
		return groupsOutput{}, wire.Query.Invalid("A target group's name has 1 to 32 " +
			"letters, digits and hyphens, and no hyphen at either end")
	case in.TargetType != instanceTargets && in.TargetType != "ip":
		return groupsOutput{}, wire.Query.Invalid("The simulator has only the target types instance and ip")
	case in.Protocol == "" || in.VpcID == "" || in.Port < 1 || in.Port > 65535:
		return groupsOutput{}, wire.Query.Invalid("A protocol, a port from 1 to 65535 and a VPC ID must be specified")
	}
	if s.groups[in.Name] == nil {
		suffix := fmt.Sprintf("%s/%016x", in.Name, s.world.Rand.Uint64())
		s.groups[in.Name] = &group{
			groupSettings: in.groupSettings, TargetGroupName: in.Name, TargetGroupArn: s.world.Region.ARN(service, "targetgroup/"+suffix),
			LoadBalancerArns: []string{s.world.Region.ARN(service, "loadbalancer/net/"+suffix)},
			delay:            defaultDelay, targets: map[target]*registration{},
		}
	}
	g := s.groups[in.Name]
	if g.groupSettings != in.groupSettings {
		return groupsOutput{}, wire.Errorf("DuplicateTargetGroupName", "A target group named '%s' exists, with different settings", in.Name)
	}
	return groupsOutput{TargetGroups: []*group{g}}, nil
}

type describeInput struct {
	Marker   string
	PageSize int
}

func (s *Service) describeGroups(c *core.Call, in describeInput) (out groupsOutput, err error) {
	paging := core.Paging{Requested: in.PageSize, Token: in.Marker, Max: largestPage, Default: largestPage}
	out.TargetGroups, out.NextMarker, err = core.OrderedPage(c, paging, core.Sorted(s.groups))
	return out, err
}

func (s *Service) deleteGroup(g *group, _ core.None) (core.None, error) {
	delete(s.groups, g.TargetGroupName)
	return core.None{}, nil
}

type attributes struct{ Attributes map[string]string }

func (g *group) modifyAttributes(in attributes) (attributes, error) {
	if text, set := in.Attributes[delayAttribute]; set {
		seconds, err := strconv.Atoi(text)
		if err != nil || seconds < 0 || seconds > longestDelay {
			return attributes{}, wire.Query.Invalid("'%s' value '%s' must be between '0-%d' inclusive", delayAttribute, text, longestDelay)
		}
		g.delay = time.Duration(seconds) * time.Second
	}
	return attributes{map[string]string{delayAttribute: strconv.Itoa(int(g.delay.Seconds()))}}, nil
}
