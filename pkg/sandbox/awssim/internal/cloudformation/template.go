package cloudformation

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// A value in a template is an object, a list or a string: CloudFormation reads numbers and booleans as strings.
type (
	value  = any
	object = map[string]value
	list   = []value
)

// template has the sections that package cfn writes. Any other is refused.
type template struct {
	AWSTemplateFormatVersion, Description string
	Mappings                              map[string]map[string]map[string]string
	Resources                             map[string]declaration
	Outputs                               map[string]outputRule
}

type declaration struct {
	Type       string
	Properties object
	DependsOn  core.OneOrMany[string]
}

type outputRule struct {
	Description string
	Value       value
}

const largestTemplate = 51200

var (
	logicalID    = regexp.MustCompile(`^[A-Za-z0-9]{1,255}$`)
	resourceType = regexp.MustCompile(`^AWS::\w+::\w+$`)
)

func parseTemplate(body string) (*template, error) {
	if len(body) > largestTemplate {
		return nil, invalid("Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to %d", largestTemplate)
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(body), &root); err != nil || len(root.Content) == 0 {
		return nil, invalid("Template format error: not well-formed JSON or YAML: %v", err)
	}
	tree, err := valueOf(root.Content[0])
	if err != nil {
		return nil, invalid("Template format error: %v", err)
	}
	var t template
	if err := core.DecodeStrictly(asJSON(tree), &t); err != nil {
		return nil, invalid("Template format error: %v", err)
	}
	if len(t.Resources) == 0 {
		return nil, invalid("Template format error: At least one Resources member must be defined.")
	}
	for id, d := range t.Resources {
		if !logicalID.MatchString(id) || !resourceType.MatchString(d.Type) {
			return nil, invalid("Template format error: Resource name %s is non alphanumeric, or its type %s is unrecognized.", id, d.Type)
		}
	}
	return &t, nil
}

// valueOf also turns a short form such as !Ref into the long one.
func valueOf(node *yaml.Node) (value, error) {
	children := make(list, len(node.Content))
	for i, child := range node.Content {
		var err error
		if children[i], err = valueOf(child); err != nil {
			return nil, err
		}
	}
	var result value
	switch node.Kind {
	case yaml.ScalarNode:
		result = node.Value
	case yaml.SequenceNode:
		result = children
	case yaml.MappingNode:
		members := object{}
		for i := 0; i < len(children); i += 2 {
			members[node.Content[i].Value] = children[i+1]
		}
		result = members
	default:
		return nil, fmt.Errorf("YAML aliases are not allowed (line %d)", node.Line)
	}
	switch name := strings.TrimPrefix(node.Tag, "!"); {
	case node.Tag == "!!null":
		return nil, fmt.Errorf("'null' values are not allowed in templates (line %d)", node.Line)
	case strings.HasPrefix(name, "!"):
		return result, nil
	case name == "Ref":
		return object{name: result}, nil
	default:
		return object{"Fn::" + name: result}, nil
	}
}

func asJSON(v value) string { return string(lo.Must(json.Marshal(v))) }

// capability is what a caller must acknowledge, if anything.
func (t *template) capability() string {
	needed := ""
	for _, d := range t.Resources {
		if !strings.HasPrefix(d.Type, "AWS::IAM::") {
			continue
		}
		if lo.Some(lo.Keys(d.Properties), []string{"ManagedPolicyName", "InstanceProfileName"}) || d.Type == "AWS::IAM::Role" && d.Properties["RoleName"] != nil {
			return "CAPABILITY_NAMED_IAM"
		}
		needed = "CAPABILITY_IAM"
	}
	return needed
}

func (t *template) checkCapabilities(acknowledged []string) error {
	if needed := t.capability(); needed != "" && !lo.Some(acknowledged, []string{needed, "CAPABILITY_NAMED_IAM"}) {
		return wire.Errorf("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
	}
	return nil
}
