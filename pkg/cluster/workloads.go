package cluster

import (
	"regexp"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The kinds of controller whose replicas are known.
const (
	KindDeployment  = "Deployment"
	KindReplicaSet  = "ReplicaSet"
	KindStatefulSet = "StatefulSet"
)

// WorkloadKey names the controller whose pods are replicas of each other.
type WorkloadKey struct{ Namespace, Kind, Name string }

func (k WorkloadKey) String() string { return k.Kind + " " + k.Namespace + "/" + k.Name }

// cronJobRun matches the name of a CronJob's Job, which ends in its scheduled time in minutes.
var cronJobRun = regexp.MustCompile(`^(.+)-[0-9]{8,}$`)

// CronJob returns the CronJob that a Job is named after, and false for any other workload.
func (k WorkloadKey) CronJob() (WorkloadKey, bool) {
	run := cronJobRun.FindStringSubmatch(k.Name)
	return WorkloadKey{k.Namespace, "CronJob", lo.NthOrEmpty(run, 1)}, k.Kind == "Job" && run != nil
}

// Workload returns the pod's controller, or the Deployment above its ReplicaSet. A pod with no controller is a
// workload by itself.
func (p *Pod) Workload() WorkloadKey {
	key := WorkloadKey{Namespace: p.Namespace, Kind: p.Owner.Kind, Name: p.Owner.Name}
	switch key.Kind {
	case "":
		key.Kind, key.Name = "Pod", p.Name
	case KindReplicaSet:
		// A Deployment names each of its ReplicaSets after itself and the hash of the template.
		dash := strings.LastIndexByte(key.Name, '-')
		if dash > 0 && (p.Released || key.Name[dash+1:] == p.Shape.Labels[appsv1.DefaultDeploymentUniqueLabelKey]) {
			key.Kind, key.Name = KindDeployment, key.Name[:dash]
		}
	}
	return key
}

// Controller is what a Deployment, a StatefulSet or a ReplicaSet asks for.
type Controller struct {
	UID      types.UID
	Replicas int
	// Surges is true for a Deployment whose strategy lets it run more pods than Replicas.
	Surges bool
	// Rescaled is true once Replicas has been seen to change, as it does under an autoscaler.
	Rescaled bool
}

// Workload is the replicas of one controller.
type Workload struct {
	Key WorkloadKey
	// Controller is estimated from the pods when Observed is false, as it is for a custom resource.
	Controller
	Observed bool
	// Pods has the pending, terminating and released ones too.
	Pods []*Pod
	// Ready counts the pods that serve, and leaves out terminating and released ones.
	Ready int
}

// Workloads groups a snapshot's pods, other than DaemonSets' and static ones. It is safe for concurrent use.
type Workloads map[WorkloadKey]*Workload

// NewWorkloads groups the pods. It visits every one, so call it once for each decision.
func NewWorkloads(snapshot *Snapshot) Workloads {
	all := make(Workloads, len(snapshot.Controllers)/2)
	// Pods of one shape nearly always have one owner, and a pointer is far quicker to look up than a WorkloadKey.
	byShape := make(map[*Shape]*Workload, len(snapshot.Controllers))
	add := func(pods []*Pod) {
		for _, pod := range pods {
			if pod.BelongsToNode() {
				continue
			}
			w := byShape[pod.Shape]
			if w == nil || !isSibling(pod, w.Pods[len(w.Pods)-1]) {
				w = all.findOrAdd(snapshot, pod.Workload())
				byShape[pod.Shape] = w
			}
			w.add(pod)
		}
	}
	for _, node := range snapshot.Nodes {
		add(node.Pods)
	}
	add(snapshot.Pending)
	return all
}

// isSibling is true only for two pods of one workload.
func isSibling(a, b *Pod) bool {
	return a.Shape == b.Shape && a.Owner == b.Owner && a.Owner.Kind != "" && a.Released == b.Released && a.Namespace == b.Namespace
}

func (all Workloads) findOrAdd(snapshot *Snapshot, key WorkloadKey) *Workload {
	w := all[key]
	if w == nil {
		w = &Workload{Key: key}
		w.Controller, w.Observed = snapshot.Controllers[key]
		if !w.Observed {
			w.Surges = snapshot.AssumeSurge && key.Kind == KindDeployment
		}
		all[key] = w
	}
	return w
}

func (w *Workload) add(pod *Pod) {
	w.Pods = append(w.Pods, pod)
	if pod.Ready && pod.Moves() {
		w.Ready++
	}
	if !w.Observed && !pod.Released {
		w.Replicas++
	}
}

// Of returns a pod's workload. It is nil only for a pod that belongs to its node, or is not in the snapshot.
func (all Workloads) Of(pod *Pod) *Workload { return all[pod.Workload()] }
