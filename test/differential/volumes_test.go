package differential

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/random"
	objects "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// newVolumeCluster has roomy nodes and plain pods, so that volumes alone decide.
func newVolumeCluster(seed int) *testCluster {
	w := &testCluster{Source: random.New(seed), prefix: fmt.Sprintf("v%d", seed)}
	for range 6 {
		node := objects.Node(w.name("node"), "m5.xlarge", random.One(w.Source, random.Zones...))
		if w.Chance(15) {
			node.Labels = lo.PickByKeys(node.Labels, []string{corev1.LabelHostname})
		}
		w.nodes = append(w.nodes, node.Name)
		w.add(node)
	}
	classes := lo.Times(4, func(int) string { return w.addClass() })
	for range 24 {
		w.addUnboundClaim(random.One(w.Source, classes...))
	}
	for range 3 {
		w.addLabelledVolume()
	}
	for i := range podsPerCluster {
		pod := objects.Pod(fmt.Sprintf("%s-pending-%d", w.prefix, i))
		for _, at := range w.Perm(len(w.claims))[:random.One(w.Source, 1, 1, 2, 2, 3)] {
			pod.Mount(w.claims[at])
		}
		if w.Chance(10) {
			template := &corev1.PersistentVolumeClaimTemplate{Spec: w.Claim("", random.One(w.Source, classes...)).Spec}
			pod.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: template}}
		}
		w.pending = append(w.pending, pod.Pod)
	}
	return w
}

func (w *testCluster) addClass() string {
	class := w.StorageClass(w.name("class"))
	w.add(class)
	for range 2 + w.IntN(6) {
		premade := w.Volume(w.name("volume"), class.Name, w.nodes)
		if w.Chance(8) {
			premade.Finalizers, premade.DeletionTimestamp = []string{"example.com/kept"}, new(metav1.Now())
		}
		w.add(premade)
	}
	for range w.IntN(4) {
		w.add(w.Capacity(w.name("capacity"), class.Name, w.nodes))
	}
	return class.Name
}

func (w *testCluster) addUnboundClaim(class string) {
	claim := w.Claim(w.name("claim"), class)
	switch own := w.Volume(w.name("volume"), class, w.nodes); w.IntN(14) {
	case 0, 1:
		own.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}
		if w.Chance(25) {
			own.Spec.ClaimRef.UID = "an-earlier-claim"
		}
		w.add(own)
	case 2:
		claim.Annotations = map[string]string{volume.AnnSelectedNode: random.One(w.Source, w.nodes...)}
	case 3:
		claim.Spec.VolumeName, own.Status.Phase = own.Name, corev1.VolumePending
		w.add(own)
	}
	w.claims = append(w.claims, claim.Name)
	w.add(claim)
}

// addLabelledVolume adds a bound volume that has its place in its labels.
func (w *testCluster) addLabelledVolume() {
	name := w.name("claim")
	bound := objects.Volume(name, "")
	bound.Spec.NodeAffinity = nil
	bound.Labels = random.One(w.Source,
		map[string]string{corev1.LabelTopologyZone: objects.ZoneA},
		map[string]string{corev1.LabelFailureDomainBetaZone: objects.ZoneB + "__" + objects.ZoneC},
		map[string]string{
			corev1.LabelTopologyZone: objects.ZoneB, corev1.LabelTopologyRegion: random.One(w.Source, "us-east-1", "eu-west-1"),
		})
	w.claims = append(w.claims, name)
	w.add(bound, objects.BoundClaim(name))
}

func isEphemeral(source corev1.Volume) bool { return source.Ephemeral != nil }

// gateEphemeral keeps a pod with an ephemeral volume from kube-scheduler until it has its claim, and gives it a new name.
func (j *realScheduler) gateEphemeral(pod *corev1.Pod) {
	if slices.ContainsFunc(pod.Spec.Volumes, isEphemeral) {
		pod.Name, pod.GenerateName = "", pod.Name+"-"
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/claim"}}
	}
}

// addEphemeralClaims plays the controller that makes them, and then opens the pods' gates. It returns the claims.
func (j *realScheduler) addEphemeralClaims(pods []*corev1.Pod) (claims []client.Object) {
	gated := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return len(pod.Spec.SchedulingGates) > 0 })
	for _, pod := range gated {
		source, _ := lo.Find(pod.Spec.Volumes, isEphemeral)
		spec := source.Ephemeral.VolumeClaimTemplate.Spec
		claims = append(claims, j.create(&corev1.PersistentVolumeClaim{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, &source),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))},
		}}))
	}
	if len(gated) > 0 {
		time.Sleep(50 * time.Millisecond) // kube-scheduler's cache may be behind, which would cost a second question.
	}
	j.each(gated, func(pod *corev1.Pod) error {
		before := pod.DeepCopy()
		pod.Spec.SchedulingGates = nil
		return j.client.Patch(j.Context(), pod, client.MergeFrom(before))
	})
	return claims
}
