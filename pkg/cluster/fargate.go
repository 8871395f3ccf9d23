package cluster

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

// FargateScheduler is the scheduler name that EKS gives to the pods that a Fargate profile selects.
const FargateScheduler = "fargate-scheduler"

// fargateProfileLabel lets a pod choose among the profiles that select it.
const fargateProfileLabel = "eks.amazonaws.com/fargate-profile"

// OnFargate reports whether Fargate runs the pod.
func (p *Pod) OnFargate() bool { return p.Shape.OtherScheduler == FargateScheduler }

// FargateProfileOf names the profile that runs a Fargate pod. That is the one in the pod's label, or else the first by
// name that selects the pod.
func (s *Snapshot) FargateProfileOf(pod *Pod) string {
	selecting := FargateProfilesSelecting(s.FargateProfiles, pod.Namespace, pod.Shape.Labels)
	if chosen := pod.Shape.Labels[fargateProfileLabel]; len(selecting) == 0 || slices.Contains(selecting, chosen) {
		return chosen
	}
	return selecting[0]
}

// FargateProfilesSelecting names the profiles that select a pod with this namespace and these labels.
func FargateProfilesSelecting(profiles []*v1alpha1.FargateProfile, namespace string, labels map[string]string) []string {
	selects := func(selector v1alpha1.FargateSelector) bool { return fargateSelects(selector, namespace, labels) }
	return lo.FilterMap(profiles, func(profile *v1alpha1.FargateProfile, _ int) (string, bool) {
		return profile.Name, profile.DeletionTimestamp == nil && slices.ContainsFunc(profile.Spec.Selectors, selects)
	})
}

func fargateSelects(selector v1alpha1.FargateSelector, namespace string, labels map[string]string) bool {
	keys := slices.Collect(maps.Keys(labels))
	for key, value := range selector.Labels {
		if !slices.ContainsFunc(keys, func(has string) bool { return matchesGlob(key, has) && matchesGlob(value, labels[has]) }) {
			return false
		}
	}
	return matchesGlob(selector.Namespace, namespace)
}

// globEscaper hides every special character but * and ? from path.Match, and lets those two match a slash.
var globEscaper = strings.NewReplacer("/", "\x00", "[", "\x01", `\`, "\x02")

func matchesGlob(pattern, text string) bool {
	matched, _ := path.Match(globEscaper.Replace(pattern), globEscaper.Replace(text)) // Without brackets no pattern is malformed.
	return matched
}
