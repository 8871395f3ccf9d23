package cloud

import (
	"context"
	"errors"
)

// LoadBalancers tells whether load balancers still send traffic to instances. It only reads: whoever registered a
// target, usually a load balancer controller, deregisters it.
type LoadBalancers interface {
	// Targets returns, by instance id, those of the instances that have not left every instance target group of the
	// cluster's VPC. Ask only about nodes that are labelled to be excluded from load balancers.
	//
	// Answers are a few seconds old and shared among callers, so it may be called often, for one instance or many.
	// A *Refusal means that the role may not look, which waiting does not mend.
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
	// TargetRegistered means that nobody has deregistered the instance yet. Nobody may ever, as with a target that
	// was registered by hand, or by an Auto Scaling group, which drains it only when it terminates the instance.
	TargetRegistered TargetState = iota + 1
	// TargetUnchecked means that the group's turn to be read has not come yet. Ask again.
	TargetUnchecked
	// TargetDraining means that open connections are being given the group's deregistration delay to finish.
	TargetDraining
)

// ErrNeverReached is wrapped by an error of LoadBalancers while AWS has never replied, as in a VPC with no route to it.
var ErrNeverReached = errors.New("the endpoint has never answered")
