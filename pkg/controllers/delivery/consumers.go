package delivery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// +kubebuilder:rbac:groups=resource.k8s.io,resources=resourceclaims,verbs=get;patch
// +kubebuilder:rbac:groups=resource.k8s.io,resources=resourceclaims/status;resourceclaims/binding,verbs=patch

// A claim's consumers are listed in its status.reservedFor. Our allocation makes kube-scheduler try the pod again. It cannot
// use the held node, so it would deallocate a claim whose only consumer is that pod, just as we bind it. The Machine is
// therefore a second consumer until kube-scheduler has seen the binding. After a crash, that also shows what is left to undo.

// schedulerLag is how long after a binding kube-scheduler may still take the pod for pending.
const schedulerLag = 5 * time.Second

type consumer = resourcev1.ResourceClaimConsumerReference

func isMachine(c consumer) bool { return c.APIGroup == v1alpha1.Group }

// A claimUse is one claim with all the bindings of a pass that need it, so that it is written once.
type claimUse struct {
	allocation
	bindings []binding
}

func claimUses(bindings []binding) []*claimUse {
	var uses []*claimUse
	byClaim := map[*resourcev1.ResourceClaim]*claimUse{}
	for _, b := range bindings {
		for _, a := range b.allocations {
			if byClaim[a.claim] == nil {
				byClaim[a.claim] = &claimUse{allocation: a}
				uses = append(uses, byClaim[a.claim])
			}
			byClaim[a.claim].bindings = append(byClaim[a.claim].bindings, b)
		}
	}
	return uses
}

// reserve writes the allocation and the consumers into a claim.
func (u *claimUse) reserve(claim *resourcev1.ResourceClaim) {
	status := &claim.Status
	status.Allocation = u.result.DeepCopy()
	for _, b := range u.bindings {
		if !slices.ContainsFunc(status.ReservedFor, func(c consumer) bool { return c.UID == b.pod.UID }) {
			status.ReservedFor = append(status.ReservedFor, consumer{Resource: "pods", Name: b.pod.Name, UID: b.pod.UID})
		}
	}
	if !slices.ContainsFunc(status.ReservedFor, isMachine) && len(status.ReservedFor) < resourcev1.ResourceClaimReservedForMaxSize {
		machine := u.bindings[0].node.Machine
		status.ReservedFor = append(status.ReservedFor,
			consumer{APIGroup: v1alpha1.Group, Resource: "machines", Name: machine.Name, UID: machine.UID})
	}
}

// reserveClaims allocates and reserves the claims of all the bindings. It returns the pods for which that failed.
func (c *controller) reserveClaims(ctx context.Context, bindings []binding) (failed []*cluster.Pod, _ error) {
	err := loop.Do(ctx, claimUses(bindings), func(use *claimUse) error {
		claim, err := loop.Patch(ctx, c.env.Client, use.claim, func(claim *resourcev1.ResourceClaim) {
			controllerutil.AddFinalizer(claim, resourcev1.Finalizer)
		})
		if err == nil {
			_, err = loop.PatchStatus(ctx, c.env.Client, claim, use.reserve)
		}
		if err == nil {
			return nil
		}
		c.mutex.Lock()
		defer c.mutex.Unlock()
		for _, b := range use.bindings {
			c.failures.note(b.pod, err, c.env.Clock.Now())
			failed = append(failed, b.pod)
		}
		return fmt.Errorf("allocating ResourceClaim %s/%s: %w", claim.Namespace, claim.Name, err)
	})
	c.claimsUnconfirmed = len(failed) > 0
	return failed, err
}

// confirmClaims reads back the allocations that returned an error. One that was made after all has taken devices.
func (c *controller) confirmClaims(ctx context.Context) error {
	if !c.claimsUnconfirmed {
		return nil
	}
	err := c.env.Client.Sync(ctx)
	c.claimsUnconfirmed = err != nil
	return err
}

// withoutPods returns the rounds that are still valid when some pods cannot be bound: the first, less them and their PodGroups.
func withoutPods(rounds [][]binding, failed []*cluster.Pod) [][]binding {
	if len(failed) == 0 {
		return rounds
	}
	return [][]binding{lo.Reject(rounds[0], func(b binding, _ int) bool {
		return slices.ContainsFunc(failed, func(pod *cluster.Pod) bool {
			group := pod.Shape.PodGroup
			return pod == b.pod || (group != "" && group == b.pod.Shape.PodGroup && pod.Namespace == b.pod.Namespace)
		})
	})}
}

// An unreservation takes our Machine off a claim's consumers, together with any pods that will not be bound to it.
type unreservation struct {
	claim *resourcev1.ResourceClaim
	pods  sets.Set[types.UID]
}

func (u unreservation) apply(claim *resourcev1.ResourceClaim) {
	status := &claim.Status
	status.ReservedFor = slices.DeleteFunc(status.ReservedFor, func(c consumer) bool { return isMachine(c) || u.pods.Has(c.UID) })
	if len(status.ReservedFor) == 0 { // Kubernetes deallocates a claim only when it has removed the last consumer itself.
		*status = resourcev1.ResourceClaimStatus{}
	}
}

func (c *controller) unreserve(ctx context.Context, u unreservation) error {
	if _, err := loop.PatchStatus(ctx, c.env.Client, u.claim, u.apply); err != nil {
		return fmt.Errorf("taking a Machine off the consumers of ResourceClaim %s/%s: %w", u.claim.Namespace, u.claim.Name, err)
	}
	return nil
}

// unreserveClaims finds the claims that no longer need a Machine as a consumer, and asks for another pass while any do.
func (d *decision) unreserveClaims(snapshot *cluster.Snapshot, failed failures) {
	var reserved []*resourcev1.ResourceClaim
	for claim := range snapshot.ResourceClaims.All() {
		if slices.ContainsFunc(claim.Status.ReservedFor, isMachine) {
			reserved = append(reserved, claim)
		}
	}
	if len(reserved) == 0 {
		return
	}
	d.again = loop.Soonest(d.again, loop.RequeueAfter(schedulerLag))
	nodes := lo.KeyBy(slices.Collect(snapshot.Machines()), func(node *cluster.Node) string { return node.Machine.Name })
	pending := lo.KeyBy(snapshot.Pending, func(pod *cluster.Pod) types.UID { return pod.UID })
	inUse := lo.Map(claimUses(d.bindings), func(use *claimUse, _ int) *resourcev1.ResourceClaim { return use.claim })
	for _, claim := range lo.Without(reserved, inUse...) {
		machine, _ := lo.Find(claim.Status.ReservedFor, isMachine)
		consumers := sets.New(lo.Map(claim.Status.ReservedFor, func(c consumer, _ int) types.UID { return c.UID })...)
		waiting := lo.PickByKeys(pending, consumers.UnsortedList())
		mayBindOne := slices.ContainsFunc(lo.Values(waiting), failed.mayBind)
		switch node := nodes[machine.Name]; {
		case node == nil || !node.TakesPods():
			d.unreserve = append(d.unreserve, unreservation{claim, sets.KeySet(waiting)})
		case (node.Phase != cluster.Held || !mayBindOne) && !justBound(node, consumers, snapshot.Now):
			d.unreserve = append(d.unreserve, unreservation{claim: claim})
		}
	}
}

// justBound reports whether kube-scheduler may not have seen that one of some pods is on a node.
func justBound(node *cluster.Node, pods sets.Set[types.UID], now time.Time) bool {
	return slices.ContainsFunc(node.Pods, func(pod *cluster.Pod) bool {
		return pods.Has(pod.UID) && (pod.Assumed || (!pod.Ready && now.Sub(node.PodsChanged) < schedulerLag))
	})
}
