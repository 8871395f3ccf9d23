package cloud

import (
	"context"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Pools is what the controllers of both kinds of pool need from AWS.
//
// An owner is a value of v1alpha1.TagOwner, and every resource is created with that tag. Looking up a resource that has
// the name but not the tag fails with ErrNotOwned. Looking up one that does not exist returns nil and no error. A call that AWS
// rejects fails with a *Refusal.
type Pools interface {
	// ResolvePool looks up a pool's selectors, and finds or makes the version of its launch template. A *ConfigError
	// says what a user must correct.
	ResolvePool(ctx context.Context, pool v1alpha1.Pool, types *catalog.Catalog) (PoolResources, error)
	// TemplateContents returns the Content of each version of a launch template.
	TemplateContents(ctx context.Context, id string) (map[int64]string, error)
	// ReleasePool removes what ResolvePool made. It may fail with an *IAMLookupError.
	ReleasePool(ctx context.Context, pool v1alpha1.Pool) error

	Groups
	NodeGroups
	Roles
}

// PoolResources is what a pool's group is made from.
type PoolResources struct {
	v1alpha1.Resolved
	// Template is nil for a node group that has none.
	Template *v1alpha1.TemplateVersion
	// Content is the same for versions of the template that differ only in their tags, and so make the same nodes.
	Content string
	// AMIType is EKS's name for a node group's image, and empty where the template names one.
	AMIType string
}

// TagChange is the difference between two sets of tags.
type TagChange struct {
	Set    map[string]string
	Remove []string
}

// Fargate is what the controller of FargateProfiles needs from AWS. Owners and errors work as they do in Pools.
type Fargate interface {
	// PrivateSubnets returns the ids of the subnets that the terms select, or else of the cluster's private ones.
	// A public one that is selected is a *ConfigError.
	PrivateSubnets(ctx context.Context, terms []v1alpha1.SelectorTerm) ([]string, error)
	FargateProfile(ctx context.Context, name, owner string) (*FargateProfile, error)
	// CreateFargateProfile and DeleteFargateProfile fail with a Refusal that is Busy while another profile is being
	// created or deleted.
	CreateFargateProfile(ctx context.Context, profile *v1alpha1.FargateProfile, roleARN string, subnets []string) error
	DeleteFargateProfile(ctx context.Context, name string) error
	TagEKS(ctx context.Context, arn string, change TagChange) error

	Roles
}

// FargateProfile is an EKS Fargate profile.
type FargateProfile struct {
	ARN, RoleARN string
	State        State
	Subnets      []string
	Tags         map[string]string
	Issues       string
}
