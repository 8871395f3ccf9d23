package cloudformation

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// call recognises an object that is a function call.
func call(v value) (name string, argument value, ok bool) {
	if members, isObject := v.(object); isObject && len(members) == 1 {
		for name, argument := range members {
			return name, argument, name == "Ref" || strings.HasPrefix(name, "Fn::")
		}
	}
	return "", nil, false
}

// evaluate works out the intrinsic functions, of which it has those that package cfn writes.
func (s *stack) evaluate(v value) (value, error) {
	if name, argument, ok := call(v); ok {
		argument, err := s.evaluate(argument)
		if err != nil {
			return nil, err
		}
		return s.apply(name, argument)
	}
	switch v := v.(type) {
	case list:
		return lo.MapErr(v, func(item value, _ int) (value, error) { return s.evaluate(item) })
	case object:
		return lo.MapValuesErr(v, func(member value, _ string) (value, error) { return s.evaluate(member) })
	}
	return v, nil
}

func (s *stack) apply(name string, argument value) (value, error) {
	text, isText := argument.(string)
	switch {
	case name == "Ref" || name == "Fn::GetAtt":
		return s.ref(referenceName(argument))
	case name == "Fn::Sub" && isText:
		return s.substitute(text)
	case name == "Fn::FindInMap":
		var keys [3]string
		if err := convert(argument, &keys); err != nil || s.target.Mappings[keys[0]][keys[1]][keys[2]] == "" {
			return nil, fmt.Errorf("unable to get mapping for %s", asJSON(argument))
		}
		return s.target.Mappings[keys[0]][keys[1]][keys[2]], nil
	case name == "Fn::GetAZs":
		return lo.ToAnySlice(s.ec2.Zones()), nil
	case name == "Fn::Select":
		var index int
		var items list
		err := convert(argument, &[]any{&index, &items})
		if err == nil && index >= 0 && index < len(items) {
			return items[index], nil
		}
		return nil, errors.New("Fn::Select cannot select a nonexistent value")
	}
	return nil, fmt.Errorf("the simulator cannot evaluate %s %s", name, asJSON(argument))
}

func convert(v value, into any) error { return json.Unmarshal([]byte(asJSON(v)), into) }

// referenceName writes the argument of Ref or Fn::GetAtt as Resource or Resource.Attribute.
func referenceName(argument value) string {
	var parts []string
	if convert(argument, &parts) == nil {
		return strings.Join(parts, ".")
	}
	return fmt.Sprint(argument)
}

var pseudoParameters = map[string]func(core.Region) string{
	"AWS::AccountId": func(core.Region) string { return core.Account },
	"AWS::Region":    func(region core.Region) string { return string(region) },
	"AWS::Partition": core.Region.Partition,
}

// ref takes a pseudo parameter, a resource, or Resource.Attribute.
func (s *stack) ref(name string) (string, error) {
	if read, found := pseudoParameters[name]; found {
		return read(s.world.Region), nil
	}
	id, attribute, hasAttribute := strings.Cut(name, ".")
	r := s.resources[id]
	switch {
	case r == nil || r.physical == nil:
		return "", fmt.Errorf("unresolved resource dependency %s", id)
	case !hasAttribute:
		return r.id, nil
	case r.attributes == nil:
		return r.id + "-" + attribute, nil // The resource is only recorded.
	case r.attributes[attribute] == "":
		return "", fmt.Errorf("requested attribute %s does not exist in schema for %s", attribute, r.Type)
	}
	return r.attributes[attribute], nil
}

var placeholder = regexp.MustCompile(`\$\{([^}]*)\}`)

func (s *stack) substitute(text string) (string, error) {
	var problems []error
	filled := placeholder.ReplaceAllStringFunc(text, func(match string) string {
		replacement, err := s.ref(match[2 : len(match)-1])
		problems = append(problems, err)
		return replacement
	})
	return filled, errors.Join(problems...)
}

// references lists the resources that a value refers to.
func references(v value) []string {
	var names []string
	switch name, argument, _ := call(v); name {
	case "Ref", "Fn::GetAtt":
		names = []string{referenceName(argument)}
	case "Fn::Sub":
		for _, match := range placeholder.FindAllStringSubmatch(fmt.Sprint(argument), -1) {
			names = append(names, match[1])
		}
	}
	resources := lo.FilterMap(names, func(name string, _ int) (string, bool) {
		id, _, _ := strings.Cut(name, ".")
		return id, !lo.HasKey(pseudoParameters, name)
	})
	children, _ := v.(list)
	if members, isObject := v.(object); isObject {
		children = core.Sorted(members)
	}
	for _, child := range children {
		resources = append(resources, references(child)...)
	}
	return resources
}
