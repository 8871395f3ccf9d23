package cloud

import (
	"context"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// Groups manages Auto Scaling groups.
type Groups interface {
	// GroupName returns the name of a MachinePool's group.
	GroupName(pool string) string
	// Group describes a group. Pass an empty owner for the group of a node group that is already known to be ours.
	Group(ctx context.Context, name, owner string) (*Group, error)
	CreateGroup(ctx context.Context, name, owner string, settings GroupSettings, desired int32, tags map[string]string) error
	// UpdateGroup leaves the desired size alone, unless the new bounds exclude it.
	UpdateGroup(ctx context.Context, group *Group, settings GroupSettings) error
	ResizeGroup(ctx context.Context, name string, desired int32) error
	TagGroup(ctx context.Context, name string, change TagChange) error
	// StopRebalancing keeps the group from terminating instances to even out its zones.
	StopRebalancing(ctx context.Context, name string) error
	// Protect turns scale-in protection on or off for these instances.
	Protect(ctx context.Context, name string, instanceIDs []string, protected bool) error
	// EndMember terminates an instance. The call is sent once, since a repeat could decrement again.
	EndMember(ctx context.Context, instanceID string, decrement bool) error
	// DeleteGroup terminates the instances too.
	DeleteGroup(ctx context.Context, name string) error
	// GroupInstances lists what a group has launched, ended instances included, even once the group has gone.
	GroupInstances(ctx context.Context, name string) ([]Instance, error)
	// LaunchFailure returns the group's latest activity if that failed, and otherwise nil.
	LaunchFailure(ctx context.Context, name string) (*LaunchFailure, error)
}

// GroupSettings holds what a MachinePool sets on its group, except for the desired size and the tags.
type GroupSettings struct {
	Min, Max int32
	// Subnets is sorted.
	Subnets       []string
	Template      v1alpha1.TemplateVersion
	InstanceTypes []string
	Spot          *v1alpha1.SpotMix
	Context       string
	// Protected makes new instances safe from the group's own scale-in.
	Protected bool
}

// Group is an Auto Scaling group.
type Group struct {
	GroupSettings
	Name                 string
	Desired              int32
	Tags                 map[string]string
	Rebalances, Deleting bool
	// Members is sorted by id. It leaves out those on standby or being detached, which the size does not count.
	Members []Member
}

// Member is an instance as its group sees it.
type Member struct {
	ID string
	// Template is zero when the group does not say.
	Template                      v1alpha1.TemplateVersion
	InService, Leaving, Protected bool
}

// LaunchFailure is why a group could not launch.
type LaunchFailure struct {
	At      time.Time
	Message string
}
