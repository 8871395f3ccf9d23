package scale_test

import (
	"fmt"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// An oddity is a way to make a pod absurd. No two pods with one oddity are alike.
type oddity struct {
	name string
	// told is part of what the last of many such pending pods is told, and empty when they are all placed.
	told string
	make func(pod PodBuilder)
}

const (
	tooManyTerms    = "affinity terms and spread constraints, and at most 100"
	tooManyOperands = "keys and values, and at most 5000"
	tooManyKinds    = "more than the 32 kinds of resource"
	overAllowance   = "used up the allowance"
)

func oddities() []oddity {
	return []oddity{
		{"huge requests", "the largest type", func(p PodBuilder) { p.Requests("1e999999999", "9223372036854775807") }},
		{"sums that overflow", "the largest type", containers(3000, func(string) []string { return []string{"memory", "4Ei"} })},
		{"3000 containers", "", containers(3000, func(string) []string { return []string{"memory", "1Ki"} })},
		{"3000 kinds of resource", tooManyKinds, containers(3000, func(id string) []string { return []string{"example.com/" + id, "1"} })},
		{"30 kinds of resource", "has any", containers(30, func(id string) []string { return []string{"example.com/" + id, "1"} })},
		{"3000 labels", "", times(3000, func(p PodBuilder, id string) { p.Label(id, "x") })},
		{"3000 node terms", tooManyTerms, times(3000, nodeTerm)},
		{"100 node terms", overAllowance, times(100, nodeTerm)},
		{"3000 node expressions", tooManyOperands, times(3000, nodeExpression)},
		{"2400 node expressions", overAllowance, times(2400, nodeExpression)},
		{"6000 values", tooManyOperands, values(6000)},
		{"4900 values", overAllowance, values(4900)},
		{"3000 affinities", tooManyTerms, times(3000, affinity)},
		{"100 affinities", overAllowance, times(100, affinity)},
		{"3000 anti-affinities", tooManyTerms, times(3000, antiAffinity)},
		{"100 anti-affinities", overAllowance, times(100, antiAffinity)},
		{"2 anti-affinities", "", times(2, antiAffinity)},
		{"3000 preferences", tooManyTerms, times(3000, preference)},
		{"100 preferences", overAllowance, times(100, preference)},
		{"2 preferences", "", times(2, preference)},
		{"3000 spreads", tooManyTerms, times(3000, spread)},
		{"100 spreads", overAllowance, times(100, spread)},
		{"9 spreads", "topology label", times(9, spread)},
		{"6000 tolerations", tooManyOperands, times(6000, func(p PodBuilder, id string) { p.Tolerate(id) })},
		{"4900 tolerations", overAllowance, times(4900, func(p PodBuilder, id string) { p.Tolerate(id) })},
		{"3000 host ports", "host ports, and at most 1000", times(3000, hostPort)},
		{"1000 host ports", overAllowance, times(1000, hostPort)},
		{"3000 volumes", "more than the 256 persistent volumes", times(3000, volume)},
		{"256 volumes", "", times(256, volume)},
	}
}

func times(count int, add func(pod PodBuilder, id string)) func(PodBuilder) {
	return func(pod PodBuilder) {
		for i := range count {
			add(pod, pod.Name+"-"+strconv.Itoa(i))
		}
	}
}

// containers adds sidecars, since each of those counts again for all that start after it.
func containers(count int, requests func(id string) []string) func(PodBuilder) {
	return times(count, func(pod PodBuilder, id string) {
		list := Resources(requests(id)...)
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{
			Name: id, RestartPolicy: new(corev1.ContainerRestartPolicyAlways), Resources: corev1.ResourceRequirements{Requests: list},
		})
		pod.Status.InitContainerStatuses = append(pod.Status.InitContainerStatuses,
			corev1.ContainerStatus{Name: id, AllocatedResources: list})
	})
}

func nodeExpression(pod PodBuilder, id string) { pod.Require(id, corev1.NodeSelectorOpNotIn, "x") }

func nodeTerm(pod PodBuilder, id string) {
	if pod.Spec.Affinity == nil {
		nodeExpression(pod, id)
		return
	}
	required := pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	required.NodeSelectorTerms = append(required.NodeSelectorTerms, corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: id, Operator: corev1.NodeSelectorOpExists}},
	})
}

func values(count int) func(PodBuilder) {
	return func(pod PodBuilder) {
		names := lo.Times(count, func(i int) string { return fmt.Sprint(pod.Name, "-", i) })
		pod.Require(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpNotIn, names...)
	}
}

// everyPod is a selector of its own that no index can help with.
func everyPod(id string) *metav1.LabelSelector {
	lacksKey := metav1.LabelSelectorRequirement{Key: id, Operator: metav1.LabelSelectorOpDoesNotExist}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{lacksKey}}
}

// everywhere has a topology key that no node has, so it keeps no pod off any.
func everywhere(id string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: id, LabelSelector: everyPod(id), NamespaceSelector: &metav1.LabelSelector{}}
}

func podRules(pod PodBuilder) *corev1.Affinity {
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{}, PodAntiAffinity: &corev1.PodAntiAffinity{}}
	}
	return pod.Spec.Affinity
}

func affinity(pod PodBuilder, id string) {
	terms := &podRules(pod).PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, everywhere(id))
}

func antiAffinity(pod PodBuilder, id string) {
	terms := &podRules(pod).PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, everywhere(id))
}

func preference(pod PodBuilder, id string) {
	terms, term := &podRules(pod).PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution, everywhere(id)
	term.TopologyKey = []string{corev1.LabelHostname, corev1.LabelTopologyZone}[len(*terms)%2]
	*terms = append(*terms, corev1.WeightedPodAffinityTerm{Weight: 1, PodAffinityTerm: term})
}

func spread(pod PodBuilder, id string) {
	pod.Spread(id, func(c *corev1.TopologySpreadConstraint) { c.LabelSelector = everyPod(id) })
}

func hostPort(pod PodBuilder, _ string) {
	ports := &pod.Spec.Containers[0].Ports
	ip := fmt.Sprintf("10.%d.%d.%s", len(*ports)/256, len(*ports)%256, pod.Labels["serial"])
	*ports = append(*ports, corev1.ContainerPort{HostPort: 80, HostIP: ip})
}

func volume(pod PodBuilder, id string) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: id, VolumeSource: corev1.VolumeSource{
		Ephemeral: &corev1.EphemeralVolumeSource{VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{}},
	}})
}
