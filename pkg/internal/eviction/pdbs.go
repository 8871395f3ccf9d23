package eviction

import (
	"fmt"
	"strings"

	"github.com/samber/lo"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// PDBs predicts what the eviction API will answer. It is not safe for concurrent use.
type PDBs struct {
	byNamespace map[string][]parsedPDB
	byShape     map[*cluster.Shape][]*policyv1.PodDisruptionBudget
}

type parsedPDB struct {
	object   *policyv1.PodDisruptionBudget
	selector labels.Selector
}

// NewPDBs indexes a snapshot's PodDisruptionBudgets.
func NewPDBs(all []*policyv1.PodDisruptionBudget) *PDBs {
	index := &PDBs{byNamespace: map[string][]parsedPDB{}, byShape: map[*cluster.Shape][]*policyv1.PodDisruptionBudget{}}
	for _, pdb := range all {
		// As in the API server, a missing or invalid selector matches no pod, and an empty one matches all.
		if selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector); err == nil {
			index.byNamespace[pdb.Namespace] = append(index.byNamespace[pdb.Namespace], parsedPDB{pdb, selector})
		}
	}
	return index
}

// Check returns why evicting these pods all at once would be refused at present, or nil if it would be granted.
func (p *PDBs) Check(pods ...*cluster.Pod) error {
	spent := map[*policyv1.PodDisruptionBudget]int32{}
	for _, pod := range pods {
		switch matching := p.Matching(pod.Shape); {
		case len(matching) == 0 || pod.Terminating() || pod.Starting:
		case len(matching) > 1:
			names := lo.Map(matching, func(pdb *policyv1.PodDisruptionBudget, _ int) string { return pdb.Name })
			return fmt.Errorf("pod %s matches more than one PodDisruptionBudget (%s), so it cannot be evicted",
				pod.Key(), strings.Join(names, ", "))
		case !pod.Ready && allowsUnready(matching[0]):
		case matching[0].Status.DisruptionsAllowed > spent[matching[0]]:
			spent[matching[0]]++
		default:
			return fmt.Errorf("PodDisruptionBudget %s/%s allows no eviction of pod %s", matching[0].Namespace, matching[0].Name, pod.Key())
		}
	}
	return nil
}

func allowsUnready(pdb *policyv1.PodDisruptionBudget) bool {
	if lo.FromPtr(pdb.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow {
		return true
	}
	return pdb.Status.DesiredHealthy > 0 && pdb.Status.CurrentHealthy >= pdb.Status.DesiredHealthy
}

// Matching returns the PodDisruptionBudgets that cover the pods of a shape.
func (p *PDBs) Matching(shape *cluster.Shape) []*policyv1.PodDisruptionBudget {
	if len(p.byNamespace) == 0 {
		return nil
	}
	matching, known := p.byShape[shape]
	if !known {
		for _, pdb := range p.byNamespace[shape.Namespace] {
			if pdb.selector.Matches(shape.Labels) {
				matching = append(matching, pdb.object)
			}
		}
		p.byShape[shape] = matching
	}
	return matching
}
