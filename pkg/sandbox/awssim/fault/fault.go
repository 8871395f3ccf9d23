// Package fault describes what can be made to go wrong in the AWS simulator.
package fault

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/samber/lo"
)

// Fault is one thing that goes wrong. Kinds says which fields each kind reads; setting another is an error.
type Fault struct {
	Kind Kind `json:"kind"`
	Scope

	// Count ends a lasting fault after it has struck this often, and caps how many instances an event strikes.
	// 0 is no limit.
	Count int `json:"count,omitempty"`
	// For ends a lasting fault after this time. 0 is no limit.
	For time.Duration `json:"for,omitempty"`

	// Code replaces the error code that the kind answers with.
	Code string `json:"code,omitempty"`
	// Delay is how long a new instance stays invisible or lacks its label (default 30s), or how far off maintenance is (default 14 days).
	Delay time.Duration `json:"delay,omitempty"`
	// Age is how long ago a new image was made (default 96h, which is old enough for @latest to use it).
	Age time.Duration `json:"age,omitempty"`
	// VCPUs is the size of a quota, counted over the running instances in its scope.
	VCPUs int `json:"vcpus,omitempty"`
	// Percent is the share of memory that a node lacks (default 10).
	Percent int `json:"percent,omitempty"`
	// Label is the key=value that a node gets.
	Label string `json:"label,omitempty"`
	// Capacity is the name=quantity of a resource that a node has.
	Capacity string `json:"capacity,omitempty"`
	// Volumes is a node's attachment limit.
	Volumes int32 `json:"volumes,omitempty"`
}

// Scope narrows a fault. An empty field matches everything, and * and ? are wildcards.
type Scope struct {
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	// CapacityType is on-demand, spot or reserved.
	CapacityType string `json:"capacityType,omitempty"`
	Subnet       string `json:"subnet,omitempty"`
	Image        string `json:"image,omitempty"`
	Instance     string `json:"instance,omitempty"`
	// Action is an API call, such as CreateFleet or ec2:Describe*.
	Action string `json:"action,omitempty"`
	// Resource is the name of a node group or Fargate profile, or the logical id or type of a stack's resource.
	Resource string `json:"resource,omitempty"`
}

// Covers reports whether the subject lies in the scope. The subject's Action has its service in front.
func (s Scope) Covers(subject Scope) bool {
	return matches(s.InstanceType, subject.InstanceType) && matches(s.Zone, subject.Zone) &&
		matches(s.CapacityType, subject.CapacityType) && matches(s.Subnet, subject.Subnet) &&
		matches(s.Image, subject.Image) && matches(s.Instance, subject.Instance) &&
		matches(s.Resource, subject.Resource) &&
		(matches(s.Action, subject.Action) || matches("*:"+s.Action, subject.Action))
}

func matches(pattern, value string) bool {
	if pattern == "" {
		return true
	}
	matched, err := path.Match(pattern, value)
	return err == nil && matched
}

// Validate refuses an unknown kind, a value out of range and a field that the kind would ignore.
func (f Fault) Validate() error {
	about, known := f.Kind.About()
	if !known {
		return fmt.Errorf("unknown kind of fault %q", f.Kind)
	}
	var problems []error
	for _, field := range f.fieldsSet() {
		if !slices.Contains(about.Fields, field) {
			problems = append(problems, fmt.Errorf("the fault %s takes no %s", f.Kind, field))
		}
	}
	if f.Count < 0 || f.For < 0 || f.Delay < 0 || f.Age < 0 || f.VCPUs < 0 {
		problems = append(problems, errors.New("count, for, delay, age and vcpus cannot be negative"))
	}
	if f.Percent < 0 || f.Percent > 99 {
		problems = append(problems, fmt.Errorf("percent is %d, and must be from 1 to 99", f.Percent))
	}
	if !slices.Contains([]string{"", "on-demand", "spot", "reserved"}, f.CapacityType) {
		problems = append(problems, fmt.Errorf("capacityType is %q, and must be on-demand, spot or reserved", f.CapacityType))
	}
	return errors.Join(append(problems, f.checkNodeSetup())...)
}

// fieldsSet returns the JSON names of the fields that have a value, but for the kind.
func (f Fault) fieldsSet() []string {
	var fields map[string]json.RawMessage
	lo.Must0(json.Unmarshal(lo.Must(json.Marshal(f)), &fields))
	return lo.Without(slices.Sorted(maps.Keys(fields)), "kind")
}
