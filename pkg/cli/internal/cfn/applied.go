package cfn

import (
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
