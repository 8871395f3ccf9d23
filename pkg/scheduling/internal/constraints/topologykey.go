package constraints

import corev1 "k8s.io/api/core/v1"

// A Domain is one value of a topology key, such as one zone. Domains are numbered as they are first seen.
type Domain int32

// NoDomain is the domain of a node that lacks the key.
const NoDomain Domain = -1

// TopologyKey is a node label that divides the cluster into domains.
type TopologyKey struct {
	Name string
	// IsHostname is true for the hostname label, under which every node is its own domain.
	IsHostname bool
	values     []string
	domains    map[string]Domain
	// ofNode caches each node's domain by node ID. It stores the domain plus two, so that 0 means "not looked up yet".
	ofNode []Domain
}

func (s *ClusterState) key(name string) *TopologyKey {
	k := s.keys[name]
	if k == nil {
		k = &TopologyKey{Name: name, IsHostname: name == corev1.LabelHostname, domains: map[string]Domain{}}
		s.keys[name] = k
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

// Of returns the domain that a node is in.
func (k *TopologyKey) Of(n *NodeInfo) Domain {
	slot := at(&k.ofNode, n.ID)
	if *slot == 0 {
		*slot = NoDomain + 2
		if value, present := n.Labels[k.Name]; present {
			*slot = k.Domain(value) + 2
		}
	}
	return *slot - 2
}

// at returns a pointer to an element of a list, and grows the list if it is too short.
func at[T any](list *[]T, i int) *T {
	if i >= len(*list) {
		*list = append(*list, make([]T, i+1-len(*list))...)
	}
	return &(*list)[i]
}
