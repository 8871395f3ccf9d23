package state

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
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

// claimedByFargate does for a pod in a file what EKS's webhook does when a pod is created.
func (s *Cache) claimedByFargate(pod *corev1.Pod) bool {
	return s.offline && pod.UID == "" && pod.Spec.NodeName == "" && len(cluster.FargateProfilesSelecting(s.fargate, pod.Namespace, pod.Labels)) > 0
}
