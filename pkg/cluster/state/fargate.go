package state

import (
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

func (s *Cache) applyFargateProfile(profile *v1alpha1.FargateProfile, gone bool) Change {
	others := lo.Reject(s.fargate, func(held *v1alpha1.FargateProfile, _ int) bool { return held.Name == profile.Name })
	if !gone {
		others = append(others, profile)
	}
	s.fargate = slices.SortedFunc(slices.Values(others), compareNames)
	s.stale |= staleAdmission
	return Other
}
