package campaign

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/kubelet"
	"github.com/fleetwright/fleetwright/test/fixtures/store"
	. "github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// interference is something else in the cluster or the account that makes the controller's predictions wrong.
// Its victim is a workload that is certain to meet it.
type interference struct {
	name   occurrence
	impact impact
	// cpu is what each of the victim's pods requests, and replicas holds the sizes that the victim may have.
	cpu      string
	replicas []int
	// pod changes the victim's template.
	pod func(PodBuilder)
	// class is that of the victim's claims, if it has any.
	class string
	// runsFirst is true for a victim that must be running when the interference starts.
	runsFirst bool

	// These are what it does. Any may be unset.
	daemon PodBuilder
	fault  fault.Kind
	// spec changes each Provisioner.
	spec func(*v1alpha1.ProvisionerSpec)
	// boot changes a Node as it registers.
	boot func(*simNode, *corev1.Node)
	// eachNode and eachPod are called at each tick.
	eachNode func(*world, *corev1.Node)
	eachPod  func(*world, *corev1.Pod)
}

// impact says which pods cannot run while an interference lasts.
type impact int

const (
	stopsNoPod impact = iota
	// stopsItsVictim applies for as long as the victim exists.
	stopsItsVictim
	// stopsIntolerantPods and stopsAllPods apply to new nodes only.
	stopsIntolerantPods
	stopsAllPods
)

const (
	foreignTaint = "example.com/unchecked"
	foreignLabel = "example.com/found"
	device       = "example.com/fuse"
	// wholeNode is a request that only the largest types can hold, and only once.
	wholeNode = "5"
)

var crowdingDaemon = &interference{
	name: "a DaemonSet does not fit beside the pods", cpu: "3500m", replicas: []int{1, 3}, runsFirst: true, daemon: daemon("logs", "1"),
}

var nodesNeverReady = &interference{
	name: "no new node gets Ready for hours", impact: stopsAllPods, cpu: wholeNode, replicas: []int{1, 1, 3}, fault: fault.NeverReady,
}

var interferences = []*interference{
	crowdingDaemon,
	{name: "a DaemonSet fits no node", cpu: "1500m", replicas: []int{3}, daemon: daemon("giant", "64")},
	{
		name: "a DaemonSet's pods are never created", cpu: "900m", replicas: []int{1, 6},
		daemon: daemon("refused", "600m").With(func(pod *corev1.Pod) { pod.Spec.HostPID = true }),
	},
	{
		name: "a label comes late, and a DaemonSet follows it", cpu: "3500m", replicas: []int{1, 2},
		daemon: daemon("follower", "1").Select(foreignLabel, "true"), eachNode: (*world).labelLate,
	},
	{name: "a taint lifts late", cpu: wholeNode, replicas: []int{1, 2}, boot: addForeignTaint, eachNode: (*world).untaintLate},
	{name: "a taint never lifts", impact: stopsIntolerantPods, cpu: wholeNode, replicas: []int{1, 1, 3}, boot: addForeignTaint},

	{name: "pods are shrunk in place", cpu: "3", replicas: []int{2, 3}, runsFirst: true, eachPod: (*world).shrinkPod},
	{name: "pods are grown in place", cpu: "900m", replicas: []int{3}, runsFirst: true, eachPod: (*world).growPod},
	{name: "pods are relabelled", cpu: "900m", replicas: []int{3}, eachPod: (*world).relabel},
	{
		name: "a pod's scheduler never places it", impact: stopsItsVictim, cpu: wholeNode, replicas: []int{1, 1, 3},
		pod: func(pod PodBuilder) { pod.Spec.SchedulerName = "gang" },
	},
	{
		name: "a device never appears", impact: stopsItsVictim, cpu: wholeNode, replicas: []int{1, 1, 3},
		pod: func(pod PodBuilder) { pod.Requests(wholeNode, "1Gi", device, "1") },
		spec: func(spec *v1alpha1.ProvisionerSpec) {
			capacity := map[corev1.ResourceName]v1alpha1.Amount{device: {Quantity: resource.MustParse("4")}}
			spec.ExtraResources = []v1alpha1.ExtraResources{{Capacity: capacity}}
		},
	},

	{name: "storage needs no driver", cpu: wholeNode, replicas: []int{1, 2}, class: driverlessClass},
	{name: "a storage driver is not installed", impact: stopsItsVictim, cpu: wholeNode, replicas: []int{1, 1, 3}, class: orphanedClass},

	{name: "nodes have less CPU than predicted", cpu: "3500m", replicas: []int{1, 2}, boot: reserveCPU},
	{name: "nodes take fewer pods than predicted", cpu: "700m", replicas: []int{8}, boot: limitPods},
	{
		name: "nodes take fewer volumes than predicted", cpu: "900m", replicas: []int{5}, class: storageClass,
		boot: func(h *simNode, _ *corev1.Node) { h.volumeLimit = 2 },
	},

	nodesNeverReady,
	{name: "no new node registers for hours", impact: stopsAllPods, cpu: wholeNode, replicas: []int{1, 1, 3}, fault: fault.NeverRegisters},
	{name: "every new instance dies for hours", impact: stopsAllPods, cpu: wholeNode, replicas: []int{1, 1, 3}, fault: fault.DiesAtLaunch},
}

// activeInterference is an interference that is present.
type activeInterference struct {
	*interference
	victim *workload
}

func (w *world) addVictim(n *interference) *workload {
	w.workloadsMade++
	load := &workload{name: fmt.Sprint("victim", w.workloadsMade), kind: deployment, strategy: surging, rule: noRule}
	load.replicas = pick(w, n.replicas...)
	if n.class != "" {
		load.kind = statefulSet
	}
	pod := w.podTemplate(load.name, load.kind).Requests(n.cpu, "1Gi")
	if n.class != "" {
		pod.Label(classLabel, n.class)
	}
	if n.pod != nil {
		n.pod(pod)
	}
	w.deploy(load, pod)
	return load
}

func (w *world) startInterference(n *interference, victim *workload) {
	w.note("interference: %s", n.name)
	w.count(n.name)
	w.interfering = append(w.interfering, activeInterference{n, victim})
	if n.daemon.Pod != nil {
		w.addDaemonSet(n.daemon)
	}
	if n.fault != "" {
		w.inject(fault.Fault{Kind: n.fault})
	}
	if n.spec != nil {
		for _, p := range w.provisioners() {
			w.editSpec(p, n.spec)
		}
	}
}

// stopInterference removes its DaemonSet and taints. Labels stay, and so do the sizes of nodes and pods.
func (w *world) stopInterference(s activeInterference) {
	w.note("interference: it is no longer so that %s", s.name)
	w.interfering = lo.Without(w.interfering, s)
	if s.daemon.Pod != nil {
		w.store.Delete(store.Named[*appsv1.DaemonSet](w.store, s.daemon.Name))
	}
	if s.fault != "" {
		w.sim.ClearFaults()
	}
	for _, node := range store.All[*corev1.Node](w.store) {
		w.untaint(node)
	}
}

// toggleInterference starts or ends one during the fault phase. It leaves out the simulator's faults, which that phase has
// already.
func (w *world) toggleInterference() {
	if len(w.interfering) > w.random.IntN(3) {
		w.removeInterference(w.interfering[0])
		return
	}
	absent := lo.Filter(interferences, func(n *interference, _ int) bool {
		return n.fault == "" && !slices.ContainsFunc(w.interfering, func(s activeInterference) bool { return s.interference == n })
	})
	n := pick(w, absent...)
	w.startInterference(n, w.addVictim(n))
}

func (w *world) removeInterference(s activeInterference) {
	w.stopInterference(s)
	w.deleteWorkload(s.victim)
}

func (w *world) isVictim(load *workload) bool {
	return slices.ContainsFunc(w.interfering, func(s activeInterference) bool { return s.victim == load })
}

// alterNewNode is called before a Node is first saved.
func (w *world) alterNewNode(h *simNode, node *corev1.Node) {
	for _, s := range w.interfering {
		if s.boot != nil {
			s.boot(h, node)
		}
	}
}

func (w *world) runInterferences() {
	for _, s := range w.interfering {
		for _, node := range store.All[*corev1.Node](w.store) {
			if s.eachNode != nil && !w.audit.foreign[node.Name] {
				s.eachNode(w, node)
			}
		}
		for _, pod := range store.All[*corev1.Pod](w.store) {
			if s.eachPod != nil && !isDaemon(pod) && isHealthy(pod) && w.clock.Since(pod.Status.StartTime.Time) >= 30*time.Second {
				s.eachPod(w, pod)
			}
		}
	}
}

// addForeignTaint is an admission webhook.
func addForeignTaint(_ *simNode, node *corev1.Node) {
	if !hasTaint(node, foreignTaint) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: foreignTaint, Effect: corev1.TaintEffectNoSchedule})
	}
}

func (w *world) untaintLate(node *corev1.Node) {
	if w.clock.Since(node.CreationTimestamp.Time) >= 90*time.Second {
		w.untaint(node)
	}
}

func (w *world) untaint(node *corev1.Node) {
	if hasTaint(node, foreignTaint) {
		store.Edit(w.store, node, func(n *corev1.Node) {
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == foreignTaint })
		})
	}
}

// labelLate is an operator that labels a node once it has looked at its hardware.
func (w *world) labelLate(node *corev1.Node) {
	if node.Labels[foreignLabel] == "" && kubelet.Ready(node) && w.clock.Since(node.CreationTimestamp.Time) >= 20*time.Second {
		w.audit.daemonsChanged = w.clock.Now()
		store.Edit(w.store, node, func(n *corev1.Node) { n.Labels[foreignLabel] = "true" })
	}
}

// reserveCPU is an image that keeps CPU for programs of its own.
func reserveCPU(_ *simNode, node *corev1.Node) {
	left := node.Status.Allocatable.Cpu().MilliValue() - 700
	node.Status.Allocatable[corev1.ResourceCPU] = *resource.NewMilliQuantity(left, resource.DecimalSI)
}

func limitPods(_ *simNode, node *corev1.Node) {
	node.Status.Capacity[corev1.ResourcePods] = resource.MustParse("4")
	node.Status.Allocatable[corev1.ResourcePods] = resource.MustParse("4")
}

// resizedAnnotation keeps a pod from being resized twice.
const resizedAnnotation = "example.com/resized"

// shrinkPod takes back the CPU that a pod needed only to start.
func (w *world) shrinkPod(pod *corev1.Pod) { w.resizePod(pod, 100) }

// growPod waits until the node has opened and has room, as a kubelet defers a resize that does not fit.
func (w *world) growPod(pod *corev1.Pod) {
	const more = 400
	node := store.Named[*corev1.Node](w.store, pod.Spec.NodeName)
	if node == nil || !hasOnlyHints(node) || node.Spec.Unschedulable || w.nodeInfoOf(node, w.podsOn(node.Name)).cpu < more {
		return
	}
	w.resizePod(pod, requestedCPU(pod)+more)
}

func (w *world) resizePod(pod *corev1.Pod, milliCPU int64) {
	if metav1.HasAnnotation(pod.ObjectMeta, resizedAnnotation) {
		return
	}
	w.noteDisturbance(0)
	w.note("interference: resizes %s to %dm", pod.Name, milliCPU)
	store.Edit(w.store, pod, func(p *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&p.ObjectMeta, resizedAnnotation, "true")
		p.Spec.Containers[0].Resources.Requests[corev1.ResourceCPU] = *resource.NewMilliQuantity(milliCPU, resource.DecimalSI)
		p.Generation++
	})
}

// relabel is an operator that gives each running pod its role.
func (w *world) relabel(pod *corev1.Pod) {
	if pod.Labels["role"] == "" {
		store.Edit(w.store, pod, func(p *corev1.Pod) { p.Labels["role"] = pick(w, "primary", "replica") })
	}
}
