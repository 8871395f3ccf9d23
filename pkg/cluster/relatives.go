package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// A teacher is a lesson with its type.
type teacher struct {
	*lesson
	*catalog.InstanceType
}

// kinship says how near a teacher is to a type. For each fact, the nearest that have a say decide.
type kinship int

const (
	sameType kinship = iota
	sameFamily
	// sameAccelerator includes having none.
	sameAccelerator
	sameGPUMaker
	// noAccelerator teaches any type, since what is on a Supplier's plain nodes is likely to be on all of them.
	noAccelerator
	unrelated
)

// kin is the types that the same teachers are near to.
type kin struct{ instanceType, family, accelerator, gpuMaker string }

func kinOf(t *catalog.InstanceType) kin {
	k := kin{instanceType: t.Name, family: t.Family(), gpuMaker: t.GPUManufacturer}
	switch {
	case t.GPUCount > 0:
		k.accelerator = t.GPUName
	case t.Accelerated():
		k.accelerator = t.Family()
	}
	return k
}

func (k kin) kinship(teacher kin) kinship {
	switch {
	case k.instanceType == teacher.instanceType:
		return sameType
	case k.family == teacher.family:
		return sameFamily
	case k.accelerator == teacher.accelerator:
		return sameAccelerator
	case k.gpuMaker != "" && k.gpuMaker == teacher.gpuMaker:
		return sameGPUMaker
	case teacher.accelerator == "":
		return noAccelerator
	default:
		return unrelated
	}
}

// evidence is one fact, with the teachers that a kin takes it from. They are sorted by size.
type evidence struct {
	fact
	kinship  kinship
	teachers []teacher
}

// nearest returns the largest teacher that is no larger than a type, or else the smallest.
func (e evidence) nearest(t *catalog.InstanceType) teacher {
	larger := slices.IndexFunc(e.teachers, func(other teacher) bool { return other.VCPU > t.VCPU })
	if larger < 0 {
		larger = len(e.teachers)
	}
	return e.teachers[max(larger-1, 0)]
}

// evidenceFor returns the facts that hold for a type, sorted. Volume limits and memory capacity have rules of their own.
func (p *predictor) evidenceFor(t *catalog.InstanceType) []evidence {
	if len(p.teachers) == 0 {
		return nil
	}
	k := kinOf(t)
	if p.twins[t.Name] == nil {
		k.instanceType = ""
	}
	if !p.families.Has(k.family) {
		k.family = ""
	}
	if found, done := p.evidence[k]; done {
		return found
	}
	var byKinship [unrelated + 1][]teacher
	for _, other := range p.teachers {
		near := k.kinship(kinOf(other.InstanceType))
		byKinship[near] = append(byKinship[near], other)
	}
	var found []evidence
	for _, f := range p.facts {
		for near, teachers := range byKinship[:unrelated] {
			e, decided := weigh(f, kinship(near), teachers)
			if len(e.teachers) > 0 {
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

// weigh reports whether some teachers decide a fact. It holds only if they all agree that it does.
func weigh(f fact, near kinship, teachers []teacher) (e evidence, decided bool) {
	e = evidence{fact: f, kinship: near}
	for _, other := range teachers {
		value, has := other.facts[f]
		switch {
		case !has && other.settled && f.optional():
			return evidence{}, true
		case !has:
		case !carries(reading{f, value}, other.InstanceType, near):
			return evidence{}, true
		case f.kind == factLabel && len(e.teachers) > 0 && value != e.teachers[0].facts[f]:
			return evidence{}, true
		default:
			e.teachers = append(e.teachers, other)
		}
	}
	return e, len(e.teachers) > 0
}

// carries reports whether what a teacher shows could be true of a type so near to it.
func carries(r reading, teacher *catalog.InstanceType, near kinship) bool {
	switch {
	case near == sameType:
		return true
	case r.kind == factResource:
		return !isTiedToType(r.fact) && (near < sameGPUMaker || !isOfAccelerator(r.name, teacher))
	case r.kind != factLabel:
		return true
	case r.value.text == teacher.Name:
		return false
	case near > sameFamily && strings.HasPrefix(r.name, "feature.node.kubernetes.io/cpu-"):
		return false
	default: // Between GPU models, a flag says that there is a GPU, and other labels say which.
		return near != sameGPUMaker || r.value.text == "true"
	}
}

// isOfAccelerator reports whether a resource is named by the maker of a type's accelerator, as nvidia.com/mig-1g.5gb is.
func isOfAccelerator(resource string, t *catalog.InstanceType) bool {
	domain, _, _ := strings.Cut(resource, "/")
	return slices.ContainsFunc(t.Accelerators().Extended, func(device catalog.Amount) bool {
		return strings.HasPrefix(string(device.Name), domain+"/")
	})
}

// factsOf lists what evidenceFor weighs.
func factsOf(teachers []teacher) []fact {
	facts := map[fact]bool{}
	for _, other := range teachers {
		for f := range other.facts {
			if f.kind != factMemory && f.kind != factVolumeLimit {
				facts[f] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(facts), fact.compare)
}
