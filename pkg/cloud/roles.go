package cloud

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
)

// Roles manages the IAM roles of node groups and Fargate profiles.
type Roles interface {
	// RoleARN looks up a user's role. A missing one is a *ConfigError. If IAM does not say, the role is taken to have no path.
	RoleARN(ctx context.Context, name string) (string, error)
	// EnsureRole finds or makes the owner's role, and returns its ARN.
	EnsureRole(ctx context.Context, owner RoleOwner, purpose RolePurpose) (string, error)
	// DeleteRole removes the role that was made for the owner, if there is one. It may fail with an *IAMLookupError.
	DeleteRole(ctx context.Context, owner RoleOwner) error
}

// RoleOwner is the object that a role is made for.
type RoleOwner struct {
	// Name is its value of v1alpha1.TagOwner.
	Name string
	// UID goes into a new role's name, so that no name is used twice. EKS keeps the access entry of a deleted role, and
	// that entry locks out any later role with the same name.
	UID types.UID
	// RoleARN is the role recorded in the object's status. The object keeps that role.
	RoleARN string
}

// IAMLookupError means that IAM did not list what was created for an owner, so none of it was deleted.
type IAMLookupError struct {
	// What names what may be left, and Cause is the call's error.
	What, Cause string
	// Unreachable is true if IAM did not answer at all.
	Unreachable bool
}

func (e *IAMLookupError) Error() string { return "looking for " + e.What + ": " + e.Cause }

// RolePurpose says who assumes a role, and so which policies it gets.
type RolePurpose int

// The purposes of a role.
const (
	NodeRole RolePurpose = iota
	FargateRole
)
