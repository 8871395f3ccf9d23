package cfn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Applied is the template that a stack has.
type Applied struct {
	Resources map[ID]struct {
		Type       string
		Properties json.RawMessage
	}
}

// Parse reads a template that this package wrote.
func Parse(body []byte) (*Applied, error) {
	var applied Applied
	if err := yaml.Unmarshal(body, &applied); err != nil {
		return nil, fmt.Errorf("reading the stack's template: %w", err)
	}
	return &applied, nil
}

// Read fills in a resource's properties. It leaves them alone if the template lacks the resource.
func (a *Applied) Read(id ID, into Properties) error {
	resource, found := a.Resources[id]
	if !found {
		return nil
	}
	if err := json.Unmarshal(resource.Properties, into); err != nil {
		return fmt.Errorf("reading %s in the stack's template: %w", id, err)
	}
	return nil
}

// Applied returns the stack's template once any earlier run has ended, or nil if the stack has yet to be created.
func (s Stack) Applied(ctx context.Context) (*Applied, error) {
	current, err := s.settled(ctx)
	if err != nil || current == nil || slices.Contains(neverCreated, current.StackStatus) {
		return nil, err
	}
	body, err := s.body(ctx, current)
	if err != nil {
		return nil, err
	}
	return Parse(body)
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(t))
	}
	var call struct {
		Ref       ID
		Sub       Text     `json:"Fn::Sub"`
		GetAtt    []string `json:"Fn::GetAtt"`
		FindInMap [3]Text  `json:"Fn::FindInMap"`
	}
	err := json.Unmarshal(data, &call)
	switch {
	case call.Ref != "":
		*t = call.Ref.Ref()
	case call.GetAtt != nil:
		*t = ID(strings.Join(call.GetAtt, ".")).Ref()
	case call.FindInMap[2] != "":
		*t = ByPartition(string(call.FindInMap[2]))
	default:
		*t = call.Sub
	}
	return err
}

// UnmarshalJSON implements json.Unmarshaler. It reads only a name.
func (z *Zone) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return nil
	}
	return json.Unmarshal(data, &z.Name)
}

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
