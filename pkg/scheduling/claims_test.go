package scheduling_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

const static = "static"

func staticVolume(name, zone, size string) *corev1.PersistentVolume {
	volume := testobjects.AvailableVolume(name, static, zone)
	volume.Spec.Capacity = testobjects.Resources("storage", size)
	return volume
}

func local(name, node string) *corev1.PersistentVolume {
	volume := staticVolume(name, node, "1Gi")
	volume.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Key = host
	return volume
}

func claim(name, size string) *corev1.PersistentVolumeClaim {
	claim := testobjects.Claim(name, static)
	claim.Spec.Resources.Requests = testobjects.Resources("storage", size)
	return claim
}

// user is a pod that mounts the claim of its own name.
func user(name string) testobjects.PodBuilder { return pod(name).Mount(name) }

func TestClaimsGetStaticVolumes(t *testing.T) {
	with := func(items objects) objects { return append(objects{c5(), testobjects.StaticClass(static)}, items...) }
	p, q := claim("p", "1Gi"), claim("q", "1Gi")
	reserved, released, labelled := staticVolume("r", zoneC, "9Gi"), staticVolume("gone", zoneA, "1Gi"), staticVolume("old", "", "1Gi")
	reserved.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "default", Name: "p"}
	released.Status.Phase = corev1.VolumeReleased
	labelled.Spec.NodeAffinity, labelled.Labels = nil, map[string]string{zone: zoneC}
	choosy, selected, exclusive := claim("p", "1Gi"), claim("p", "1Gi"), claim("p", "1Gi")
	choosy.Spec.Selector = &metav1.LabelSelector{MatchLabels: labelled.Labels}
	selected.Annotations = map[string]string{"volume.kubernetes.io/selected-node": "gone"}
	exclusive.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	ebs, inA := testobjects.StorageClass(static), testobjects.StorageClass(static, zoneA)
	replica := func(name string) testobjects.PodBuilder { return pod("db").Named(name).Mount(name).Spread(zone) }
	runPlans(t, map[string]planCase{
		"in its zone": {
			objects: with(objects{staticVolume("v", zoneB, "1Gi"), released, p, user("p")}),
			want:    []string{"c5.large@b: 1 p"},
		},
		"too small": {
			objects: with(objects{staticVolume("v", zoneB, "1Gi"), claim("p", "2Gi"), user("p")}),
			want:    []string{"none: 1 p"},
		},
		"by selector": {
			objects: with(objects{staticVolume("v", zoneA, "1Gi"), labelled, choosy, user("p")}),
			want:    []string{"c5.large@c: 1 p"},
		},
		"reserved": {
			objects: with(objects{staticVolume("v", zoneA, "1Gi"), reserved, p, user("p")}),
			want:    []string{"c5.large@c: 1 p"},
		},
		"another's":     {objects: with(objects{reserved, q, user("q")}), want: []string{"none: 1 q"}},
		"with no class": {objects: objects{c5(), staticVolume("v", zoneB, "1Gi"), p, user("p")}, want: []string{"c5.large@b: 1 p"}},
		"one for a pod": {
			objects: with(objects{staticVolume("v", zoneB, "1Gi"), p, q, user("p").Mount("q")}),
			want:    []string{"none: 1 p"},
		},
		"one for a plan": {
			objects: with(objects{staticVolume("v", zoneB, "1Gi"), p, q, user("p"), user("q")}),
			want:    []string{"c5.large@b: 1 p", "none: 1 q"},
		},
		"a shared claim": {
			objects: with(objects{
				staticVolume("v", zoneB, "1Gi"), staticVolume("w", zoneC, "1Gi"), p,
				user("p").OwnedBy(cluster.KindReplicaSet, "p").Replicas(2),
			}),
			want: []string{"c5.large@b: 1 p", "c5.large@b: 1 p"},
		},
		"both in one zone": {
			objects: with(objects{
				staticVolume("u", zoneA, "1Gi"), staticVolume("v", zoneC, "1Gi"), staticVolume("w", zoneC, "1Gi"), p, q,
				user("p").Mount("q"),
			}),
			want: []string{"c5.large@c: 1 p"},
		},
		"the fewest options first": {
			objects: with(objects{
				staticVolume("v", zoneA, "5Gi"), staticVolume("w", zoneB, "1Gi"), p, claim("q", "5Gi"), user("p"), user("q"),
			}),
			want: []string{"c5.large@a: 1 q", "c5.large@b: 1 p"},
		},
		"under a spread": {
			objects: with(objects{
				staticVolume("u", zoneA, "1Gi"), staticVolume("v", zoneA, "1Gi"), staticVolume("w", zoneC, "9Gi"), p, q,
				replica("p"), replica("q"),
			}),
			want: []string{"c5.large@a: 1 db", "c5.large@c: 1 db"},
		},
		"local volumes": {
			objects: with(objects{node("n", "c5.large", zoneA), local("v", "n"), local("w", "gone"), p, q, user("p"), user("q")}),
			want:    []string{"n: 1 p", "none: 1 q"},
		},
		"before a new volume": {
			objects: objects{c5(), ebs, staticVolume("v", zoneC, "1Gi"), p, user("p")},
			want:    []string{"c5.large@c: 1 p"},
		},
		"then a new volume": {
			objects: objects{c5(), inA, staticVolume("v", zoneC, "1Gi"), p, q, user("p"), user("q")}, want: []string{
				"c5.large@c: 1 p", "c5.large@a: 1 q",
			},
		},
		"a shared new volume": {
			objects: objects{c5(), ebs, p, user("p").OwnedBy(cluster.KindReplicaSet, "p").Replicas(2)}, want: []string{
				"c5.large@a: 1 p", "c5.large@a: 1 p",
			},
		},
		"a selected node": {objects: objects{c5(), ebs, selected, user("p")}, want: []string{"none: 1 p"}},
		"ReadWriteOncePod": {
			objects: objects{c5(), inA, exclusive, user("p"), pod("q").Mount("p").Priority(1)},
			want:    []string{"c5.large@a: 1 q", "none: 1 p"},
		},
	})
	expectRefusal(t, scheduling.Plan(testobjects.Snapshot(with(objects{p, user("p")})...)), "", "matches no available PersistentVolume")
	competing := with(objects{staticVolume("v", zoneB, "1Gi"), p, q, user("p"), user("q")})
	expectRefusal(t, scheduling.Plan(testobjects.Snapshot(competing...)), scheduling.RuleVolume, "go to other claims")
}

func TestNewVolumesNeedPublishedCapacity(t *testing.T) {
	driver := &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: testobjects.EBS},
		Spec:       storagev1.CSIDriverSpec{StorageCapacity: new(true)},
	}
	capacity := func(key, value, size string) *storagev1.CSIStorageCapacity {
		return &storagev1.CSIStorageCapacity{
			ObjectMeta:       metav1.ObjectMeta{Namespace: "default", Name: value},
			StorageClassName: static, Capacity: new(resource.MustParse(size)),
			NodeTopology: &metav1.LabelSelector{MatchLabels: map[string]string{key: value}},
		}
	}
	with := func(more objects) objects {
		return append(objects{c5(), driver, testobjects.StorageClass(static), claim("p", "5Gi"), user("p")}, more...)
	}
	fullNode := objects{node("n", "c5.large", zoneA), capacity(host, "n", "1Gi")}
	runPlans(t, map[string]planCase{
		"in one zone": {
			objects: with(objects{capacity(zone, zoneA, "1Gi"), capacity(zone, zoneC, "5Gi")}),
			want:    []string{"c5.large@c: 1 p"},
		},
		"in no zone":         {objects: with(objects{capacity(zone, zoneA, "1Gi")}), want: []string{"none: 1 p"}},
		"each node's own":    {objects: with(fullNode), want: []string{"c5.large@b: 1 p"}},
		"a node that starts": {objects: with(append(fullNode, machine("m", "c5.large", zoneB).Launched())), want: []string{"m: 1 p"}},
	})
}

func TestAnEphemeralVolumeDoesNotTieItsPodsSuccessor(t *testing.T) {
	running := pod("p").OwnedBy(cluster.KindReplicaSet, "p").On("old").With(func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{
			Ephemeral: &corev1.EphemeralVolumeSource{
				VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim("", "1Gi").Spec},
			},
		}}}
	})
	snapshot := testobjects.Snapshot(c5(), testobjects.StorageClass(static, zoneB), machine("old", "c5.large", zoneA), running,
		testobjects.BoundClaim("p-tmp"), testobjects.Volume("p-tmp", zoneA))
	expect(t, scheduling.NewPlanner(snapshot).Replan(snapshot.Nodes, scheduling.Options{}), "c5.large@b: 1 p")
}

func TestFilterCountsTheVolumesOfPlacedPods(t *testing.T) {
	exclusive := testobjects.BoundClaim("only")
	exclusive.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}
	for _, items := range []objects{
		{testobjects.StaticClass(static), staticVolume("v", zoneA, "1Gi"), claim("p", "1Gi"), claim("q", "1Gi"), user("p"), user("q")},
		{exclusive, testobjects.Volume("only", zoneA), pod("p").Mount("only").Replicas(2)},
	} {
		snapshot := testobjects.Snapshot(append(items, node("n", "c5.large", zoneA))...)
		filter, n := scheduling.NewFitChecker(snapshot, scheduling.AsBinder), snapshot.Nodes[0]
		before := ruleOf(filter.Check(snapshot.Pending[1], n))
		filter.Place(snapshot.Pending[0], n)
		if after := ruleOf(filter.Check(snapshot.Pending[1], n)); before != "" || after != scheduling.RuleVolume {
			t.Errorf("the second pod is refused by %q before the first is placed, and by %q after", before, after)
		}
	}
}
