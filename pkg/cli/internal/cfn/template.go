// Package cfn builds CloudFormation templates from Go types (template.go), and applies them to a stack (stack.go).
package cfn

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

// Text is a string in which ${Name} stands for a resource or pseudo parameter, and ${Name.Attribute} for an attribute.
// It is written as the simplest of Ref, Fn::GetAtt and Fn::Sub. Check users' input before it becomes Text.
type Text string

var (
	onlyReference = regexp.MustCompile(`^\$\{([^}.]+)(?:\.([^}]+))?\}$`)
	onlyMapping   = regexp.MustCompile(`^\$\{` + partitions + `\[(\w+)\]\}$`)
)

// partitions is the template's one mapping.
const partitions = "Partitions"

// ByPartition stands for a value that Template.SetByPartition gives each partition. It cannot be part of a longer Text.
func ByPartition(name string) Text { return Text("${" + partitions + "[" + name + "]}") }

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if key := onlyMapping.FindStringSubmatch(string(t)); key != nil {
		return json.Marshal(map[string][]Text{"Fn::FindInMap": {partitions, "${AWS::Partition}", Text(key[1])}})
	}
	switch parts := onlyReference.FindStringSubmatch(string(t)); {
	case parts != nil && parts[2] == "":
		return json.Marshal(map[string]string{"Ref": parts[1]})
	case parts != nil:
		return json.Marshal(map[string][]string{"Fn::GetAtt": parts[1:]})
	case strings.Contains(string(t), "${"):
		return json.Marshal(map[string]string{"Fn::Sub": string(t)})
	default:
		return json.Marshal(string(t))
	}
}

// ID is a resource's name in its template.
type ID string

// Ref is what the resource's type returns for Ref, mostly its name or id.
func (id ID) Ref() Text { return Text("${" + id + "}") }

// Get is one of the resource's attributes.
func (id ID) Get(attribute string) Text { return Text("${" + string(id) + "." + attribute + "}") }

// Properties are those of one type of resource.
type Properties interface{ resourceType() string }

type resource struct {
	Type       string
	DependsOn  []ID `json:",omitempty"`
	Properties Properties
}

type output struct {
	Description string
	Value       Text
}

// Template is a CloudFormation template. It has no parameters, so its text shows exactly what it creates.
type Template struct {
	Description string
	resources   map[ID]resource
	outputs     map[string]output
	// byPartition holds values by partition, and then by name.
	byPartition map[string]map[string]string
}

// NewTemplate returns an empty template.
func NewTemplate(description string) *Template {
	return &Template{
		Description: description, resources: map[ID]resource{}, outputs: map[string]output{}, byPartition: map[string]map[string]string{},
	}
}

// SetByPartition says what ByPartition stands for in one partition.
func (t *Template) SetByPartition(partition, name, value string) {
	t.byPartition[partition] = lo.Assign(t.byPartition[partition], map[string]string{name: value})
}

// Add adds a resource, which waits for those that it refers to and those in after.
func (t *Template) Add(id ID, properties Properties, after ...ID) ID {
	t.resources[id] = resource{properties.resourceType(), after, properties}
	return id
}

// Output adds an output.
func (t *Template) Output(name, description string, value Text) {
	t.outputs[name] = output{description, value}
}

// YAML returns the template as CloudFormation reads it.
func (t *Template) YAML() ([]byte, error) {
	return yaml.Marshal(struct {
		AWSTemplateFormatVersion, Description string
		Mappings                              map[string]map[string]map[string]string
		Resources                             map[ID]resource
		Outputs                               map[string]output `json:",omitempty"`
	}{"2010-09-09", t.Description, map[string]map[string]map[string]string{partitions: t.byPartition}, t.resources, t.outputs})
}

// Tag is a tag of any resource.
type Tag struct {
	Key   string
	Value Text
}
