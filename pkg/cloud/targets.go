package cloud

import (
	"context"
	"errors"
)

// LoadBalancers tells whether load balancers still send traffic to instances. It only reads: whoever registered a
// target, usually a load balancer controller, deregisters it.
type LoadBalancers interface {
	// Targets returns, by id, the instances that are still in an instance target group of the cluster's VPC. Ask only
	// about nodes that have the label that excludes them from load balancers.
	//
	// Answers are cached for a few seconds, so it may be called often. A *Refusal means that the role lacks permission,
	// so waiting will not help.
	Targets(ctx context.Context, instanceIDs []string) (map[string]Target, error)
}

// Target is an instance's place in the target groups.
type Target struct {
	State TargetState
	// Group names one target group in which the instance has that state.
	Group string
}

// TargetState is how far an instance is in leaving a target group. An instance in several groups has the greatest.
type TargetState int

const (
	// TargetNone means that the instance is in no target group.
	TargetNone TargetState = iota
	// TargetRegistered means that the instance has not been deregistered yet. That may never happen: a target may have
	// been registered by hand, or by an Auto Scaling group, which drains it only when it terminates the instance.
	TargetRegistered
	// TargetUnchecked means that the group has not been read recently enough, as under the rate limit. Ask again.
	TargetUnchecked
	// TargetDraining means that open connections are being given the group's deregistration delay to finish.
	TargetDraining
)

// ErrNeverReached is wrapped by an error of LoadBalancers while AWS has never replied, as in a VPC with no route to it.
var ErrNeverReached = errors.New("the endpoint has never answered")
