package cloud

import (
	"context"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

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
