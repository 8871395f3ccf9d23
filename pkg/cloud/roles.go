package cloud

import "context"

// Roles manages the IAM roles of node groups and Fargate profiles.
type Roles interface {
	// RoleARN looks up a user's role. A missing one is a *ConfigError.
	RoleARN(ctx context.Context, name string) (string, error)
	// EnsureRole finds or makes the owner's role, and returns its ARN.
	EnsureRole(ctx context.Context, owner string, purpose RolePurpose) (string, error)
	// DeleteRole removes the role that was made for the owner, if there is one.
	DeleteRole(ctx context.Context, owner string) error
}

// RolePurpose says who assumes a role, and so which policies it gets.
type RolePurpose int

// The purposes of a role.
const (
	NodeRole RolePurpose = iota
	FargateRole
)
