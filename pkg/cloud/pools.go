package cloud

import (
	"context"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// Pools is what the controllers of both kinds of pool need from AWS.
//
// An owner is a value of v1alpha1.TagOwner, and every resource is created with that tag. Looking up a resource that has
// the name but not the tag fails with ErrForeign. Looking up one that does not exist returns nil and no error. A call that AWS
// rejects fails with a *Refusal.
type Pools interface {
	// ResolvePool looks up a pool's selectors, and finds or makes the version of its launch template. A *ConfigError
	// says what a user must correct.
	ResolvePool(ctx context.Context, pool v1alpha1.Pool, types *catalog.Catalog) (PoolResources, error)
	// TemplateContents returns the Content of each version of a launch template.
	TemplateContents(ctx context.Context, id string) (map[int64]string, error)
	// ReleasePool removes what ResolvePool made. It may fail with an *UnlistedError.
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
