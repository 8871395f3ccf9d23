package cloud

import "context"

// LoadBalancers tells which instances load balancers may still be using.
type LoadBalancers interface {
	// Targets returns those of the instances that are registered or draining in some target group, each with the
	// name of one such group.
	Targets(ctx context.Context, instanceIDs []string) (map[string]string, error)
}
