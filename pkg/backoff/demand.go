package backoff

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// A demand identifies a pod's need for a node. Its subject names the workload, so the pod's replacements share it.
type demand struct{ subject, template string }

// demands caches the demand of each kind of pod.
type demands map[podKind]demand

type podKind struct {
	shape       *cluster.Shape
	owner       cluster.Owner
	spare       bool
	requestSize int
}

func (known demands) of(pod *cluster.Pod) demand {
	kind := podKind{pod.Shape, pod.Owner, pod.Spare != nil, requestSize(pod)}
	d, found := known[kind]
	if !found {
		d = demandOf(pod)
		known[kind] = d
	}
	return d
}

// subjectOf spares a service's pod the hashing of its template.
func (known demands) subjectOf(pod *cluster.Pod) string {
	if isService(pod) {
		return pod.Workload().String()
	}
	return known.of(pod).subject
}

func demandOf(pod *cluster.Pod) demand {
	// Rules between pods are left out, since they may name a label that differs from run to run.
	shape := pod.Shape
	needs := digest(shape.Requests, shape.NodeSelector, lo.FromPtr(shape.Affinity).NodeAffinity, shape.Tolerations, shape.OtherScheduler)
	if len(shape.Claims) > 0 {
		needs = digest(needs, shape.Claims)
	}
	template := digest(needs, shape.Labels[appsv1.DefaultDeploymentUniqueLabelKey], shape.Labels[appsv1.ControllerRevisionHashLabelKey])
	if requestSize(pod) > 0 {
		return demand{requestSubject(pod, needs), template}
	}
	if pod.Spare != nil {
		return demand{v1alpha1.SpareRoomSubject, template}
	}
	workload := pod.Workload()
	if isService(pod) {
		return demand{workload.String(), template}
	}
	if cronJob, found := workload.CronJob(); found {
		return demand{cronJob.String(), template}
	}
	// Any other owner may come back under a new name, so its pods are known by what they ask for.
	return demand{"pods " + pod.Namespace + "/" + needs, template}
}

func isService(pod *cluster.Pod) bool {
	return pod.Owner.Kind == cluster.KindReplicaSet || pod.Owner.Kind == cluster.KindStatefulSet
}

// digest hashes plain data, which always encodes.
func digest(values ...any) string {
	sum := sha256.Sum256(lo.Must(json.Marshal(values)))
	return hex.EncodeToString(sum[:5])
}
