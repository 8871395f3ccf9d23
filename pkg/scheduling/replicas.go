package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// replicas is the pods of one workload in a snapshot.
type replicas struct {
	key cluster.WorkloadKey
	// byOwner counts them, pending ones too. A Deployment has several owners while it rolls out.
	byOwner map[string]*int
	// placed has those that are on a host, or that a Commit has put on one.
	placed []placedReplica
}

type placedReplica struct {
	pod  *cluster.Pod
	host *constraints.NodeInfo
}

// isReplica reports whether a pod counts toward the spread of a workload.
func isReplica(pod *cluster.Pod) bool { return needsSuccessor(pod) && !pod.IsJob() }

// replicaIndex finds the replicas of a pod's workload.
type replicaIndex struct {
	byKey map[cluster.WorkloadKey]*replicas
	// byShape saves working out the workload of each pod, as the pods of a shape nearly always have one owner.
	byShape map[*cluster.Shape]*ownedReplicas
}

type ownedReplicas struct {
	*replicas
	owner cluster.Owner
	count *int
}

// replicaIndex visits every pod, the first time that it is needed.
func (p *Planner) replicaIndex() *replicaIndex {
	if p.replicas != nil {
		return p.replicas
	}
	p.replicas = &replicaIndex{byKey: map[cluster.WorkloadKey]*replicas{}, byShape: map[*cluster.Shape]*ownedReplicas{}}
	for _, node := range p.snapshot.Nodes {
		h := p.state.Node(node.Name)
		if node.Phase == cluster.Closed && !node.Ready() {
			h = nil // Its pods serve nobody.
		}
		for _, pod := range node.Pods {
			p.replicas.add(pod, h)
		}
	}
	for _, pod := range p.snapshot.Pending {
		p.replicas.add(pod, nil)
	}
	return p.replicas
}

func (x *replicaIndex) add(pod *cluster.Pod, h *constraints.NodeInfo) {
	if !isReplica(pod) {
		return
	}
	r := x.of(pod)
	*r.count++
	if h != nil && !pod.Terminating() {
		r.placed = append(r.placed, placedReplica{pod, h})
	}
}

func (x *replicaIndex) of(pod *cluster.Pod) *ownedReplicas {
	if known := x.byShape[pod.Shape]; known != nil && known.owner == pod.Owner {
		return known
	}
	key := pod.Workload()
	if x.byKey[key] == nil {
		x.byKey[key] = &replicas{key: key, byOwner: map[string]*int{}}
	}
	r := x.byKey[key]
	if r.byOwner[pod.Owner.Name] == nil {
		r.byOwner[pod.Owner.Name] = new(int)
	}
	x.byShape[pod.Shape] = &ownedReplicas{r, pod.Owner, r.byOwner[pod.Owner.Name]}
	return x.byShape[pod.Shape]
}

// A workload is replicas as one job sees them, without the pods that it moves.
type workload struct {
	*replicas
	size int
	// mostPerNode is a third of them, rounded up. It applies under a soft host rule.
	mostPerNode int
	// whole stands for all of its pods, and revisions for those of each owner that has several.
	whole     *revision
	revisions map[string]*revision
	// staying is nil until it is asked for.
	staying *footprint
}

// A revision is the pods that must get two zones between them. The pods of one ReplicaSet do so by themselves, as the
// others will be gone once a rollout ends.
type revision struct {
	*workload
	start occupancy
}

// A footprint is where some pods are.
type footprint struct {
	byNode map[location]int
	zones  map[string]bool
	most   int
}

// revisionOf returns nil unless the pod is one of several replicas.
func (j *problem) revisionOf(pod *cluster.Pod) *revision {
	if j.surveying || !isReplica(pod) {
		return nil
	}
	owned := j.replicaIndex().of(pod)
	if *owned.count < 2 && len(owned.byOwner) < 2 {
		return nil
	}
	w := j.workloadOf(owned.replicas)
	switch {
	case w.size < 2:
		return nil
	case *owned.count < 2, pod.Owner.Kind == cluster.KindDeployment: // A file's Deployment adds pods to those that run.
		return w.whole
	case w.revisions[pod.Owner.Name] == nil:
		w.revisions[pod.Owner.Name] = j.newRevision(w, pod.Owner.Name)
	}
	return w.revisions[pod.Owner.Name]
}

func (j *problem) workloadOf(r *replicas) *workload {
	if w := j.workloads[r]; w != nil {
		return w
	}
	w := &workload{replicas: r, revisions: map[string]*revision{}}
	for _, count := range r.byOwner {
		w.size += *count
	}
	// The extra pods of a rollout do not make a lone replica several.
	if controller, observed := j.snapshot.Controllers[r.key]; observed && len(r.byOwner) > 1 {
		w.size = min(w.size, controller.Replicas)
	}
	w.mostPerNode = (w.size + 2) / 3
	w.whole = j.newRevision(w, "")
	if len(r.byOwner) == 1 {
		for owner := range r.byOwner {
			w.revisions[owner] = w.whole
		}
	}
	j.workloads[r] = w
	return w
}

// newRevision takes the pods of one owner, or with "" of all.
func (j *problem) newRevision(w *workload, owner string) *revision {
	r := &revision{workload: w}
	for _, placed := range w.placed {
		if r.start.inTwoZones {
			break
		}
		if j.stays(placed) && (owner == "" || placed.pod.Owner.Name == owner) {
			r.start.addHost(placed.host)
		}
	}
	return r
}

func (j *problem) stays(placed placedReplica) bool {
	return !placed.host.Removed && placed.pod != j.lifted
}

// staying returns where the replicas are that the job does not move.
func (j *problem) staying(w *workload) *footprint {
	if w.staying != nil {
		return w.staying
	}
	f := &footprint{byNode: map[location]int{}, zones: map[string]bool{}}
	for _, placed := range w.placed {
		if !j.stays(placed) {
			continue
		}
		at := location{node: placed.host.Node}
		f.byNode[at]++
		f.most = max(f.most, f.byNode[at])
		f.zones[placed.host.Labels[corev1.LabelTopologyZone]] = true
	}
	delete(f.zones, "")
	w.staying = f
	return f
}
