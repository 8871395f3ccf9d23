package cloud

import (
	"context"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// NodeGroups manages EKS managed node groups. An update returns its id.
type NodeGroups interface {
	NodeGroup(ctx context.Context, name, owner string) (*NodeGroup, error)
	CreateNodeGroup(ctx context.Context, pool *v1alpha1.ManagedMachinePool, from PoolResources,
		roleARN string, config NodeGroupConfig) error
	// ConfigureNodeGroup sends only what differs from the group's present configuration.
	ConfigureNodeGroup(ctx context.Context, group *NodeGroup, config NodeGroupConfig) (string, error)
	// UpgradeNodeGroup has EKS replace the nodes, within their disruption budgets. It sends only what is set.
	UpgradeNodeGroup(ctx context.Context, name string, to NodeGroupVersion) (string, error)
	NodeGroupUpdate(ctx context.Context, name, id string) (Update, error)
	DeleteNodeGroup(ctx context.Context, name string) error
	// TagEKS tags a node group or a Fargate profile.
	TagEKS(ctx context.Context, arn string, change TagChange) error
}

// State is EKS's status of a node group or a Fargate profile.
type State string

// The states of EKS's resources.
const (
	Creating     State = "CREATING"
	Active       State = "ACTIVE"
	Updating     State = v1alpha1.StateUpdating
	Degraded     State = "DEGRADED"
	Deleting     State = "DELETING"
	CreateFailed State = "CREATE_FAILED"
	DeleteFailed State = "DELETE_FAILED"
)

// NodeGroup is an EKS managed node group.
type NodeGroup struct {
	NodeGroupConfig
	NodeGroupVersion
	Name, ARN, RoleARN string
	State              State
	// AutoScalingGroup is empty until EKS has made one.
	AutoScalingGroup string
	Tags             map[string]string
	// Issues is EKS's description of the group's health problems. It is empty if there are none.
	Issues string
}

// NodeGroupConfig is what changes without replacing nodes.
type NodeGroupConfig struct {
	Min, Max, Desired int32
	Labels            map[string]string
	Taints            []v1alpha1.Taint
	Update            v1alpha1.UpdateConfig
	Repair            bool
}

// NodeGroupVersion is what a node group's nodes run.
type NodeGroupVersion struct {
	Kubernetes, Release string
	Template            *v1alpha1.TemplateVersion
}

// Update is the state of a node group's update.
type Update struct {
	Running bool
	// Failure is empty unless it failed or was cancelled.
	Failure string
}
