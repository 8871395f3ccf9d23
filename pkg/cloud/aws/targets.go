package aws

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/samber/lo"
	"golang.org/x/time/rate"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

const (
	// groupListLifetime is how soon a new target group is noticed, and how long a failure is repeated without a call.
	groupListLifetime = 15 * time.Second
	// targetsLifetime is the least time between two reads of one group.
	targetsLifetime = 5 * time.Second
	// targetsTimeout keeps an endpoint that is out of reach from holding up drains.
	targetsTimeout = 10 * time.Second
	// askedLifetime is when an instance that nobody asks about is forgotten.
	askedLifetime = 5 * time.Minute
	// The load balancer controller draws on the same limit of AWS's, so reads take a small part of it.
	groupReadsPerSecond, groupReadsAtOnce = 2, 15
	targetGroupsPerPage                   = 400
)

// targetReader reads the instance target groups of the cluster's VPC. It calls AWS only while it is being asked.
type targetReader struct {
	provider *Provider
	elb      *elb.Client

	// mu is held over the calls, so that callers share their answers.
	mu       sync.Mutex
	reads    *rate.Limiter
	groups   []*targetGroup
	listedAt time.Time
	asked    map[string]askedTimes
	failure  error
	failedAt time.Time
	// tried is true once the load balancers' endpoint has been called, and reached once AWS has replied, if only with an error.
	tried, reached bool
}

type targetGroup struct {
	arn, name string
	// targets is by instance id, as of readAt.
	targets map[string]cloud.TargetState
	readAt  time.Time
}

type askedTimes struct{ first, last time.Time }

func newTargetReader(provider *Provider) *targetReader {
	return &targetReader{
		provider: provider, elb: elb.NewFromConfig(provider.config),
		reads: rate.NewLimiter(groupReadsPerSecond, groupReadsAtOnce), asked: map[string]askedTimes{},
	}
}

// Targets implements cloud.LoadBalancers.
func (r *targetReader) Targets(ctx context.Context, instanceIDs []string) (map[string]cloud.Target, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.provider.clock.Now()
	r.remember(instanceIDs, now)
	if r.failure == nil || now.Sub(r.failedAt) >= groupListLifetime {
		r.failure = r.refresh(ctx, instanceIDs, now)
		r.failedAt = r.provider.clock.Now()
	}
	r.reached = r.reached || !r.listedAt.IsZero() || calls.Code(r.failure) != ""
	if r.failure != nil && r.tried && !r.reached {
		return nil, fmt.Errorf("reading the target groups: %w: %w", cloud.ErrNeverReached, r.failure)
	}
	if r.failure != nil {
		return nil, fmt.Errorf("reading the target groups: %w", asRefusal(r.failure))
	}
	found := map[string]cloud.Target{}
	for _, group := range r.groups {
		for _, id := range instanceIDs {
			if state := r.stateIn(group, id); state > found[id].State {
				found[id] = cloud.Target{State: state, Group: group.name}
			}
		}
	}
	return found, nil
}

func (r *targetReader) remember(instanceIDs []string, now time.Time) {
	maps.DeleteFunc(r.asked, func(_ string, times askedTimes) bool { return now.Sub(times.last) > askedLifetime })
	for _, id := range instanceIDs {
		times, known := r.asked[id]
		if !known {
			times.first = now
		}
		times.last = now
		r.asked[id] = times
	}
}

// stateIn returns an instance's state in a group, or TargetNone if it has left. An excluded node is never registered again, so
// one read without it is enough, provided that the read is not from before the instance was first asked about.
func (r *targetReader) stateIn(group *targetGroup, instanceID string) cloud.TargetState {
	if !group.readAt.After(r.asked[instanceID].first.Add(-targetsLifetime)) {
		return cloud.TargetUnchecked
	}
	return group.targets[instanceID]
}

// refresh reads the groups that may hold one of the instances, as many as the rate allows, the longest unread first.
func (r *targetReader) refresh(ctx context.Context, instanceIDs []string, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, targetsTimeout)
	defer cancel()
	if now.Sub(r.listedAt) >= groupListLifetime {
		if err := r.list(ctx); err != nil {
			return err
		}
		r.listedAt = now
	}
	due := lo.Filter(r.groups, func(group *targetGroup, _ int) bool {
		mayContain := slices.ContainsFunc(instanceIDs, func(id string) bool { return r.stateIn(group, id) != cloud.TargetNone })
		return mayContain && now.Sub(group.readAt) >= targetsLifetime
	})
	slices.SortStableFunc(due, func(a, b *targetGroup) int { return a.readAt.Compare(b.readAt) })
	for _, group := range due {
		allowed := r.reads.AllowN(now, 1)
		if !allowed {
			break
		}
		targets, err := r.read(ctx, group.arn)
		if err != nil {
			return err
		}
		group.targets = targets
		group.readAt = now
	}
	return nil
}

func (r *targetReader) list(ctx context.Context) error {
	cluster, err := r.provider.clusterInfo(ctx, anyAge)
	if err != nil {
		return err
	}
	r.tried = true
	pages := elb.NewDescribeTargetGroupsPaginator(r.elb, &elb.DescribeTargetGroupsInput{PageSize: new(int32(targetGroupsPerPage))})
	listed, err := calls.All(ctx, pages, func(page *elb.DescribeTargetGroupsOutput) []types.TargetGroup { return page.TargetGroups })
	if err != nil {
		return err
	}
	known := lo.KeyBy(r.groups, func(group *targetGroup) string { return group.arn })
	r.groups = nil
	for _, group := range listed {
		if group.TargetType != types.TargetTypeEnumInstance || lo.FromPtr(group.VpcId) != cluster.vpc || len(group.LoadBalancerArns) == 0 {
			continue
		}
		arn := lo.FromPtr(group.TargetGroupArn)
		if known[arn] == nil {
			known[arn] = &targetGroup{arn: arn, name: lo.FromPtr(group.TargetGroupName)}
		}
		r.groups = append(r.groups, known[arn])
	}
	return nil
}

// read returns the state of every target in a group. It cannot ask for particular instances, since each may be
// registered on any port, or on several.
func (r *targetReader) read(ctx context.Context, arn string) (map[string]cloud.TargetState, error) {
	targets := map[string]cloud.TargetState{}
	reply, err := r.elb.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &arn})
	if calls.Code(err) == "TargetGroupNotFound" {
		return targets, nil
	}
	if err != nil {
		return nil, err
	}
	for _, target := range reply.TargetHealthDescriptions {
		id := lo.FromPtr(lo.FromPtr(target.Target).Id)
		switch lo.FromPtr(target.TargetHealth).State {
		case types.TargetHealthStateEnumUnused:
			// It gets no traffic: it is stopped, or in a zone that the load balancer does not serve.
		case types.TargetHealthStateEnumDraining, types.TargetHealthStateEnumUnhealthyDraining:
			targets[id] = cloud.TargetDraining
		default:
			targets[id] = max(targets[id], cloud.TargetRegistered)
		}
	}
	return targets, nil
}
