package constraints

import corev1 "k8s.io/api/core/v1"

// A Domain is one value of a topology key.
type Domain int32

// NoDomain is the domain of a node that lacks the key.
const NoDomain Domain = -1

// TopologyKey is a topology key, with its values numbered.
type TopologyKey struct {
	Name string
	// IsHostname is true for the key whose every node is a domain of its own.
	IsHostname bool
	values     []string
	domains    map[string]Domain
	// ofNode holds each host's domain plus two, so that 0 is one that has not been looked up.
	ofNode []Domain
}

func (w *ClusterState) key(name string) *TopologyKey {
	k := w.keys[name]
	if k == nil {
		k = &TopologyKey{Name: name, IsHostname: name == corev1.LabelHostname, domains: map[string]Domain{}}
		w.keys[name] = k
	}
	return k
}

// Domain returns the number of a value.
func (k *TopologyKey) Domain(value string) Domain {
	d, known := k.domains[value]
	if !known {
		d = Domain(len(k.values))
		k.domains[value] = d
		k.values = append(k.values, value)
	}
	return d
}

// Value returns the value that a domain stands for.
func (k *TopologyKey) Value(d Domain) string { return k.values[d] }

// Of returns the domain that a host is in.
func (k *TopologyKey) Of(h *NodeInfo) Domain {
	slot := at(&k.ofNode, h.ID)
	if *slot == 0 {
		*slot = NoDomain + 2
		if value, present := h.Labels[k.Name]; present {
			*slot = k.Domain(value) + 2
		}
	}
	return *slot - 2
}

// at returns an element of a list that grows as needed.
func at[T any](list *[]T, i int) *T {
	if i >= len(*list) {
		*list = append(*list, make([]T, i+1-len(*list))...)
	}
	return &(*list)[i]
}
