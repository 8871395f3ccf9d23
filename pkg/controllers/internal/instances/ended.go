package instances

import (
	"cmp"
	"context"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// SetGoneWithCause is SetGone with the cause that EC2 gives, which may be empty.
func SetGoneWithCause(ctx context.Context, env loop.Env, machine *v1alpha1.Machine, reason, message string, cause cloud.StateReason) error {
	if cause.Code == "Server.InsufficientInstanceCapacity" || cause.Code == "Server.SpotInstanceTermination" {
		RecordShortage(env, machine, cause.Code)
	}
	if stated := cmp.Or(cause.Message, cause.Code); stated != "" {
		message += " (" + stated + ")"
	}
	if strings.Contains(cause.Message, "Client.InternalError") || strings.Contains(cause.Message, "KMS") {
		message += ". The usual cause is a KMS key that the launch may not use: the disk's own, or the account's default key for EBS"
	}
	return SetGone(ctx, env, machine, reason, message)
}

// RecordShortage keeps launches away from the offering or reservation of a Machine's instance, where EC2 has no capacity.
func RecordShortage(env loop.Env, machine *v1alpha1.Machine, reason string) {
	scope := cluster.Scope{CapacityType: machine.Status.CapacityType, InstanceType: machine.Status.InstanceType, Zone: machine.Status.Zone}
	if reservation := machine.Spec.CapacityReservation; reservation != "" {
		scope = cluster.Scope{Reservation: reservation}
	}
	env.State.AddShortage(cluster.Shortage{Scope: scope, Reason: reason, Until: env.Clock.Now().Add(env.Settings().ShortageTTL)})
}
