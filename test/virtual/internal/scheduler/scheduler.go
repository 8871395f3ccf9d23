// Package scheduler models kube-scheduler 1.34 with its default profile. scheduler.go has the queue and the cycle, cache.go
// what is known of nodes and pods, and filter.go and score.go the plugins. Preemption, volumes and host ports are left out.
package scheduler

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/test/fixtures/store"
	"github.com/fleetwright/fleetwright/test/virtual/internal/apiserver"
)

const firstBackoff, longestBackoff = time.Second, 10 * time.Second

// Scheduler binds the pods of a store, and takes no time to do so.
type Scheduler struct {
	store  *store.Store
	random *rand.Rand

	nodes  []*node
	byName map[string]*node
	groups map[groupKey]*group
	pods   map[string]*pod
	// nextNode is where the search for feasible nodes goes on.
	nextNode int

	// active have not been tried yet, and unschedulable have failed.
	active, unschedulable []*pod
	// roomChanged and podsChanged say what has happened since those that failed were last tried.
	roomChanged, podsChanged bool
}

// New returns a Scheduler that breaks ties at random.
func New(s *store.Store, random *rand.Rand) *Scheduler {
	return &Scheduler{store: s, random: random, byName: map[string]*node{}, groups: map[groupKey]*group{}, pods: map[string]*pod{}}
}

// Changed must be told of every write.
func (s *Scheduler) Changed(before, after client.Object) {
	switch object := cmp.Or(after, before).(type) {
	case *corev1.Pod:
		s.podChanged(object, after == nil)
	case *corev1.Node:
		s.nodeChanged(object, after == nil)
	}
}

// Sync tries the new pods, and those that a change may have helped.
func (s *Scheduler) Sync(now time.Time) {
	// Until a pod is bound, the answer for one pod of a group is the answer for all.
	refused := map[*group]bool{}
	for _, p := range s.takeQueue(now) {
		var best *node
		if !refused[p.group] {
			best = s.choose(p)
		}
		if best == nil {
			refused[p.group] = pinnedNode(p.Pod) == ""
			s.fail(p, now)
			continue
		}
		lo.Must0(apiserver.Bind(s.store, p.Pod, best.Name, nil))
		maps.DeleteFunc(refused, func(g *group, _ bool) bool { return g.dependsOnPods() })
	}
}

// takeQueue returns the pods to try, in order. Since 1.33 a scheduler with nothing else to do does not wait for a backoff
// to end, so a backoff only puts a pod behind the others.
func (s *Scheduler) takeQueue(now time.Time) []*pod {
	queue := s.active
	if s.roomChanged || s.podsChanged {
		s.unschedulable = slices.DeleteFunc(s.unschedulable, func(p *pod) bool {
			helped := s.roomChanged || p.group.dependsOnPods()
			if helped {
				queue = append(queue, p)
			}
			return helped
		})
	}
	s.active, s.roomChanged, s.podsChanged = nil, false, false
	queue = slices.DeleteFunc(queue, func(p *pod) bool { return s.pods[p.Name] != p || p.node != nil })
	slices.SortStableFunc(queue, func(a, b *pod) int {
		return cmp.Or(lo.Latest(a.backoffEnds, now).Compare(lo.Latest(b.backoffEnds, now)), cmp.Compare(b.failedFor(now), a.failedFor(now)))
	})
	return queue
}

func (p *pod) failedFor(now time.Time) time.Duration {
	if p.backoff == 0 {
		return 0
	}
	return now.Sub(p.backoffEnds) + p.backoff
}

func (s *Scheduler) fail(p *pod, now time.Time) {
	if p.backoff == 0 {
		s.store.Save(apiserver.WithCondition(p.Pod, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			LastTransitionTime: s.store.Now(),
		}))
	}
	p.backoff = lo.Clamp(2*p.backoff, firstBackoff, longestBackoff)
	p.backoffEnds = now.Add(p.backoff)
	s.unschedulable = append(s.unschedulable, p)
}

// choose returns one of the feasible nodes with the highest score, or nil.
func (s *Scheduler) choose(p *pod) *node {
	feasible := s.feasibleNodes(p)
	if len(feasible) <= 1 {
		return lo.FirstOrEmpty(feasible)
	}
	scores := s.score(p, feasible)
	highest := slices.Max(scores)
	best := lo.Filter(feasible, func(_ *node, i int) bool { return scores[i] == highest })
	return best[s.random.IntN(len(best))]
}

func (s *Scheduler) feasibleNodes(p *pod) []*node {
	passes := s.filter(p)
	if name := pinnedNode(p.Pod); name != "" {
		if n := s.byName[name]; n != nil && n.Node != nil && passes(n) {
			return []*node{n}
		}
		return nil
	}
	var feasible []*node
	wanted := nodesToFind(len(s.nodes))
	for tried := 0; tried < len(s.nodes) && len(feasible) < wanted; tried++ {
		s.nextNode = (s.nextNode + 1) % len(s.nodes)
		if n := s.nodes[s.nextNode]; passes(n) {
			feasible = append(feasible, n)
		}
	}
	return feasible
}

// nodesToFind is the default of percentageOfNodesToScore, which falls as a cluster grows.
func nodesToFind(nodes int) int { return max(100, nodes*max(5, 50-nodes/125)/100) }

// pinnedNode returns the node that a DaemonSet's pod was made for, and nothing for another pod.
func pinnedNode(p *corev1.Pod) string {
	if p.Spec.Affinity == nil || p.Spec.Affinity.NodeAffinity == nil {
		return ""
	}
	terms := lo.FromPtr(p.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchFields) != 1 || terms[0].MatchFields[0].Operator != corev1.NodeSelectorOpIn {
		return ""
	}
	return terms[0].MatchFields[0].Values[0]
}
