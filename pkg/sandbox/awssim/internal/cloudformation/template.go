package cloudformation

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// A value in a template is decoded JSON. Functions must be in their long form, since YAML tags such as !Ref are not read.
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
		return nil, invalid("Value at 'templateBody' failed to satisfy constraint: Member must have length less than or equal to %d",
			largestTemplate)
	}
	document, err := yaml.YAMLToJSON([]byte(body))
	if err != nil {
		return nil, invalid("Template format error: not well-formed JSON or YAML: %v", err)
	}
	var t template
	if err := core.DecodeStrictly(string(document), &t); err != nil {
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

func asJSON(v value) string { return string(lo.Must(json.Marshal(v))) }

// capability is what a caller must acknowledge, if anything.
func (t *template) capability() string {
	needed := ""
	for _, d := range t.Resources {
		if !strings.HasPrefix(d.Type, "AWS::IAM::") {
			continue
		}
		if lo.Some(lo.Keys(d.Properties), []string{"ManagedPolicyName", "InstanceProfileName"}) ||
			d.Type == "AWS::IAM::Role" && d.Properties["RoleName"] != nil {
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
