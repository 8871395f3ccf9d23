package delivery

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	build "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

func TestOnlyBindingsThatCountEachOtherKeepTheirOrder(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	snapshot := build.Snapshot(build.Pod("plain"), build.Pod("web").Spread(zone), build.Pod("api").Spread(zone), build.Pod("db"),
		build.Pod("cache").Near("db", zone))
	pods := lo.KeyBy(snapshot.Pending, func(pod *cluster.Pod) string { return pod.Name })
	for name, test := range map[string]struct {
		order []string
		want  [][]string
	}{
		"pods without rules go at once": {[]string{"plain", "plain", "db"}, [][]string{{"plain", "plain", "db"}}},
		"two spreads go side by side": {
			[]string{"web", "web", "api", "api", "plain"}, [][]string{{"web", "api", "plain"}, {"web", "api"}},
		},
		"a pod follows what it needs": {[]string{"db", "cache", "cache", "db"}, [][]string{{"db"}, {"cache", "cache"}, {"db"}}},
	} {
		got := lo.Map(bindingRounds(lo.Map(test.order, func(pod string, _ int) binding {
			return binding{pod: pods[pod]}
		})), func(round []binding, _ int) []string {
			return lo.Map(round, func(b binding, _ int) string { return b.pod.Name })
		})
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
