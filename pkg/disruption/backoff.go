package disruption

import (
	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// backoffOf returns the record of the actions that were undone for one of our nodes, or nil.
func backoffOf(node *cluster.Node) *v1alpha1.Backoff { return node.Machine.Status.DisruptionBackoff }

// setbacks holds, by shape ID, the latest backoff of a Machine that was bought for that shape. A relaunch is
// the fault of the pods rather than of their node, so every node that runs such pods backs off.
type setbacks map[string]*v1alpha1.Backoff

func setbacksIn(snapshot *cluster.Snapshot) setbacks {
	latest := setbacks{}
	for node := range snapshot.Machines() {
		if backoff := node.Machine.Status.RelaunchBackoff; backoff != nil {
			for _, shape := range node.Machine.Spec.Shapes {
				latest[shape.ID] = later(latest[shape.ID], backoff)
			}
		}
	}
	return latest
}

// of returns the latest backoff of a node or of its pods, or nil.
func (s setbacks) of(node *cluster.Node) *v1alpha1.Backoff {
	latest := backoffOf(node)
	if len(s) > 0 {
		for _, pod := range node.Pods {
			latest = later(latest, s[pod.NextShape().ID])
		}
	}
	return latest
}

func later(a, b *v1alpha1.Backoff) *v1alpha1.Backoff {
	if a == nil || (b != nil && b.Until.After(a.Until.Time)) {
		return b
	}
	return a
}
