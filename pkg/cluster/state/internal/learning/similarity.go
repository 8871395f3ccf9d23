package learning

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// A reference is an instance type that has a profile, and from which other types can be predicted.
type reference struct {
	*profile
	*catalog.InstanceType
}

// similarity ranks how close a reference is to a type. Each fact is decided by the closest references with evidence on
// it.
type similarity int

const (
	sameType similarity = iota
	sameFamily
	// sameAccelerator includes having none.
	sameAccelerator
	sameGPUMaker
	// noAccelerator applies to any type, because what a source's ordinary nodes have is likely to be on all of its
	// nodes.
	noAccelerator
	unrelated
)

// typeTraits are the properties that determine similarity. Types with equal traits share their evidence.
type typeTraits struct{ instanceType, family, accelerator, gpuMaker string }

func typeTraitsOf(t *catalog.InstanceType) typeTraits {
	k := typeTraits{instanceType: t.Name, family: t.Family(), gpuMaker: t.GPUManufacturer}
	switch {
	case t.GPUCount > 0:
		k.accelerator = t.GPUName
	case t.Accelerated():
		k.accelerator = t.Family()
	}
	return k
}

func (k typeTraits) similarity(other typeTraits) similarity {
	switch {
	case k.instanceType == other.instanceType:
		return sameType
	case k.family == other.family:
		return sameFamily
	case k.accelerator == other.accelerator:
		return sameAccelerator
	case k.gpuMaker != "" && k.gpuMaker == other.gpuMaker:
		return sameGPUMaker
	case other.accelerator == "":
		return noAccelerator
	default:
		return unrelated
	}
}

// evidence is one fact, with the references that it is taken from, sorted by vCPUs.
type evidence struct {
	fact
	similarity similarity
	references []reference
}

// nearest returns the largest reference that is no larger than a type, or else the smallest.
func (e evidence) nearest(t *catalog.InstanceType) reference {
	larger := slices.IndexFunc(e.references, func(other reference) bool { return other.VCPU > t.VCPU })
	if larger < 0 {
		larger = len(e.references)
	}
	return e.references[max(larger-1, 0)]
}

// evidenceFor returns the facts that hold for a type, sorted. Volume limits and memory capacity have rules of their own.
func (p *Predictor) evidenceFor(t *catalog.InstanceType) []evidence {
	if len(p.references) == 0 {
		return nil
	}
	k := typeTraitsOf(t)
	if p.byType[t.Name] == nil {
		k.instanceType = ""
	}
	if !p.families.Has(k.family) {
		k.family = ""
	}
	if found, done := p.evidence[k]; done {
		return found
	}
	var bySimilarity [unrelated + 1][]reference
	for _, other := range p.references {
		near := k.similarity(typeTraitsOf(other.InstanceType))
		bySimilarity[near] = append(bySimilarity[near], other)
	}
	var found []evidence
	for _, f := range p.facts {
		for near, references := range bySimilarity[:unrelated] {
			e, decided := gatherEvidence(f, similarity(near), references)
			if len(e.references) > 0 {
				found = append(found, e)
			}
			if decided {
				break
			}
		}
	}
	p.evidence[k] = found
	return found
}

// gatherEvidence reports whether equally similar references decide a fact. The fact holds only if they all agree.
func gatherEvidence(f fact, near similarity, references []reference) (e evidence, decided bool) {
	e = evidence{fact: f, similarity: near}
	for _, other := range references {
		value, has := other.facts[f]
		switch {
		case !has && other.settled && f.optional():
			return evidence{}, true
		case !has:
		case !transfers(reading{f, value}, other.InstanceType, near):
			return evidence{}, true
		case f.kind == factLabel && len(e.references) > 0 && value != e.references[0].facts[f]:
			return evidence{}, true
		default:
			e.references = append(e.references, other)
		}
	}
	return e, len(e.references) > 0
}

// transfers reports whether a reading on a reference could also hold for a type with this similarity to it.
func transfers(r reading, other *catalog.InstanceType, near similarity) bool {
	switch {
	case near == sameType:
		return true
	case r.kind == factResource:
		return !isTiedToType(r.fact) && (near < sameGPUMaker || !IsOfAccelerator(r.name, other))
	case r.kind != factLabel:
		return true
	case r.value.text == other.Name:
		return false
	case near > sameFamily && strings.HasPrefix(r.name, "feature.node.kubernetes.io/cpu-"):
		return false
	default: // Across GPU models, a "true" flag still holds, but other labels describe the model.
		return near != sameGPUMaker || r.value.text == "true"
	}
}

// IsOfAccelerator reports whether a resource is in the domain of a type's accelerator, as nvidia.com/mig-1g.5gb is for
// NVIDIA's.
func IsOfAccelerator(resource string, t *catalog.InstanceType) bool {
	domain, _, _ := strings.Cut(resource, "/")
	return slices.ContainsFunc(t.Accelerators().Extended, func(device catalog.Amount) bool {
		return strings.HasPrefix(string(device.Name), domain+"/")
	})
}

// factsOf lists the facts that evidenceFor considers, sorted.
func factsOf(references []reference) []fact {
	facts := map[fact]bool{}
	for _, other := range references {
		for f := range other.facts {
			if f.kind != factMemory && f.kind != factVolumeLimit {
				facts[f] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(facts), fact.compare)
}
