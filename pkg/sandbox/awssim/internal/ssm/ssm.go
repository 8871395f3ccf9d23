// Package ssm simulates Systems Manager's Parameter Store.
package ssm

import (
	"cmp"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Service holds AWS's public parameters and the account's own.
type Service struct {
	world      *core.World
	parameters map[string]parameter
}

type parameter struct {
	Name, Type, Value string
	Version           int
}

// New returns an empty store.
func New(world *core.World) *Service {
	return &Service{world: world, parameters: map[string]parameter{}}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "ssm", Protocol: wire.JSON11, Actions: map[string]core.Handler{
		"GetParameter": core.ScopedOp(s.getParameter),
		"PutParameter": core.ScopedOp(s.putParameter),
	}}
}

// Set writes the next version of a parameter.
func (s *Service) Set(name, value string) {
	s.parameters[name] = parameter{Name: name, Type: "String", Value: value, Version: s.parameters[name].Version + 1}
}

func public(name string) bool { return strings.HasPrefix(name, "/aws/") }

func (s *Service) access(name string) core.Access {
	account := core.Account
	if public(name) {
		account = ""
	}
	return core.Access{Resource: s.world.Region.OwnedARN("ssm", account, "parameter/"+strings.TrimPrefix(name, "/"))}
}

func (s *Service) getParameter(c *core.Call, in struct{ Name string }) (out struct{ Parameter parameter }, err error) {
	if err := c.Authorize(s.access(in.Name)); err != nil {
		return out, err
	}
	var found bool
	if out.Parameter, found = s.parameters[in.Name]; !found {
		return out, wire.Errorf("ParameterNotFound", "")
	}
	return out, nil
}

type putInput struct {
	Name, Value, Type string
	Overwrite         bool
}

func (s *Service) putParameter(c *core.Call, in putInput) (out struct{ Version int }, err error) {
	if err := c.Authorize(s.access(in.Name)); err != nil {
		return out, err
	}
	switch _, exists := s.parameters[in.Name]; {
	case public(in.Name):
		return out, wire.JSON11.Denied("No access to reserved parameter name: " + in.Name)
	case in.Name == "" || in.Value == "" || cmp.Or(in.Type, "String") != "String":
		return out, wire.JSON11.Invalid("A parameter needs a name and a value, and the simulator stores only the type String.")
	case exists && !in.Overwrite:
		return out, wire.Errorf("ParameterAlreadyExists",
			"The parameter already exists. To overwrite this value, set the overwrite option in the request to true.")
	}
	s.Set(in.Name, in.Value)
	out.Version = s.parameters[in.Name].Version
	return out, nil
}
