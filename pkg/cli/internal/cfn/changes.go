package cfn

import (
	"bytes"
	"cmp"
	"slices"
)

// Verb is what happens to a resource.
type Verb string

// The verbs.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Change is what a new template does to one resource.
type Change struct {
	Verb Verb
	ID   ID
	Type string
}

// compare lists what differs between two templates. An empty one has no resources.
func compare(before, after []byte) ([]Change, error) {
	old, err := Parse(before)
	if err != nil {
		return nil, err
	}
	wanted, err := Parse(after)
	if err != nil {
		return nil, err
	}
	var changes []Change
	for id, r := range wanted.Resources {
		if was, exists := old.Resources[id]; !exists {
			changes = append(changes, Change{Create, id, r.Type})
		} else if !bytes.Equal(was.Properties, r.Properties) {
			changes = append(changes, Change{Update, id, r.Type})
		}
	}
	for id, r := range old.Resources {
		if _, stays := wanted.Resources[id]; !stays {
			changes = append(changes, Change{Delete, id, r.Type})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int {
		return cmp.Or(cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Type, b.Type), cmp.Compare(a.ID, b.ID))
	})
	return changes, nil
}
