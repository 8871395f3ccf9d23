package scheduling

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/binpack"
	"github.com/fleetwright/fleetwright/pkg/scheduling/internal/constraints"
)

// Two pods are enough to give a workload two nodes in two zones. So stages 2 and 3 keep only those two apart, and the packer is
// as free with the other replicas as with any pod.

// A separation is how far a pod is to be from its workload's other replicas.
type separation int8

const (
	otherZone separation = iota
	otherNode
	anywhere
)

// spreadProgress is how far some replicas have come toward two nodes in two zones.
type spreadProgress struct {
	onTwoNodes, inTwoZones bool
	// The first pod is on firstNode or in firstBundle.
	firstNode   *constraints.NodeInfo
	firstBundle *podBundle
	// firstBundleCapped is true once that bundle has a counter which keeps a second pod off its node.
	firstBundleCapped bool
	// zone is the first that a pod is in. It is tentative while the launch of that pod's node may still choose another.
	zone      string
	tentative bool
	// placed counts the pods that the attempt has put on each existing node.
	placed map[*constraints.NodeInfo]int
}

func (s *spreadProgress) empty() bool { return s.firstNode == nil && s.firstBundle == nil }

func (s *spreadProgress) addNode(node *constraints.NodeInfo) {
	if s.empty() {
		s.firstNode = node
	}
	s.onTwoNodes = s.onTwoNodes || node != s.firstNode
	s.addZone(node.Labels[corev1.LabelTopologyZone], node.MayChangeZone)
}

func (s *spreadProgress) countPlaced(node *constraints.NodeInfo) {
	if s.placed == nil {
		s.placed = map[*constraints.NodeInfo]int{}
	}
	s.placed[node]++
}

// addBundle records a pod on a new node, whose zone is "" if it could be any.
func (s *spreadProgress) addBundle(b *podBundle, zone string, apart separation) {
	if s.empty() {
		s.firstBundle = b
	} else if s.firstNode != nil || apart != anywhere {
		s.onTwoNodes = true
	}
	s.addZone(zone, false)
}

func (s *spreadProgress) addZone(zone string, tentative bool) {
	switch {
	case zone == "":
	case s.zone == "" || (s.tentative && !tentative):
		s.zone, s.tentative = zone, tentative
	case zone != s.zone && !tentative:
		s.onTwoNodes, s.inTwoZones = true, true
	}
}

// isApart reports whether an existing node is at some separation from the pods so far.
func (s *spreadProgress) isApart(node *constraints.NodeInfo, apart separation) bool {
	switch apart {
	case otherZone:
		zone := node.Labels[corev1.LabelTopologyZone]
		return zone != "" && zone != s.zone && !node.MayChangeZone
	case otherNode:
		return node != s.firstNode
	default:
		return true
	}
}

// needs reports whether the queue's workload still has use for a pod at some separation.
func (q *podQueue) needs(apart separation) bool {
	spread := q.revisionSpread
	switch apart {
	case otherZone:
		return q.goals.has(twoZones) && spread.zone != "" && !spread.inTwoZones
	case otherNode:
		return q.goals.has(twoNodes|twoZones) && !spread.empty() && !spread.onTwoNodes
	default:
		return true
	}
}

// A spreadRequest is what a pod that is to spread its workload asks of its new node.
type spreadRequest struct {
	// inOneZone asks for a single zone, which must not be notZone.
	inOneZone bool
	notZone   string
	counters  []binpack.CounterRule
}

// assignToNewNode passes the next pod to stage 3, and reports whether it got a domain at some separation.
func (t *turn) assignToNewNode(apart separation) bool {
	q, spread := t.queue, t.queue.revisionSpread
	wantsZone := q.goals.has(twoZones) && !t.zoneless && (spread.zone == "" || spread.tentative)
	isFirst := q.goals.has(twoNodes|twoZones) && spread.empty()
	if apart == anywhere && !wantsZone && !isFirst {
		return t.domains.assign(q)
	}
	request := spreadRequest{inOneZone: wantsZone || apart == otherZone}
	if apart == otherZone {
		request.notZone = spread.zone
	}
	if first := spread.firstBundle; apart == otherNode && first != nil {
		request.counters = []binpack.CounterRule{{Counter: t.domains.counters.of(counterKey{pair: spread}), Adds: 1, Cap: 1}}
		if !spread.firstBundleCapped {
			first.counters = mergeCounters(first.counters, request.counters)
			spread.firstBundleCapped = true
		}
	}
	b, zone := t.domains.assignOne(q, request)
	if b == nil {
		return false
	}
	t.zoneless = t.zoneless || zone == ""
	spread.addBundle(b, zone, apart)
	if q.workloadSpread != spread {
		q.workloadSpread.addBundle(b, zone, apart)
	}
	return true
}
