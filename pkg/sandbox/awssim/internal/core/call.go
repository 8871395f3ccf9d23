package core

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// API is one service's protocol and table of actions.
type API struct {
	// Name is the one in signatures and in IAM actions.
	Name     string
	Protocol wire.Protocol
	Actions  map[string]Handler
	// Routes gives a REST service's action for each pattern, such as "GET /clusters/{name}".
	Routes map[string]string
	// Admit, if it is set, applies the service's rate limits.
	Admit func(*Call) error
}

// Handler answers one action.
type Handler func(*Call) (any, error)

// Call is one request to a service.
type Call struct {
	API    *API
	Action string
	// Form holds a query's parameters, or those in a REST call's path and query string.
	Form url.Values
	Body []byte
	// Host is where the caller reached the simulator.
	Host   string
	Caller Caller
}

// Caller is whoever signed a call.
type Caller interface {
	ARN() string
	// Refusal says why the access is not allowed, and is empty if it is.
	Refusal(Access) string
}

// Access is one action on one resource, for IAM to allow or deny.
type Access struct {
	// Action defaults to that of the call.
	Action   string
	Resource string
	// Region is where the call was sent. IAM fills it in.
	Region Region
	// ResourceTags are those that the resource has, and RequestTags those that the call gives it.
	ResourceTags, RequestTags Tags
	// Keys holds further condition keys, such as ec2:CreateAction.
	Keys map[string]string
}

// None is the input or output of an action that has none.
type None struct{}

// Op makes the handler of an action that IAM allows on all resources or on none.
func Op[In, Out any](run func(*Call, In) (Out, error)) Handler {
	return ScopedOp(func(c *Call, in In) (Out, error) {
		if err := c.Authorize(Access{Resource: "*"}); err != nil {
			var none Out
			return none, err
		}
		return run(c, in)
	})
}

// ScopedOp makes the handler of an action that calls Authorize itself, with the resources that it touches.
func ScopedOp[In, Out any](run func(*Call, In) (Out, error)) Handler {
	return func(c *Call) (any, error) {
		var in In
		if !c.API.Protocol.IsQuery() && len(c.Body) > 0 {
			if err := json.Unmarshal(c.Body, &in); err != nil {
				return nil, wire.Errorf("SerializationException", "%v", err)
			}
		}
		if err := wire.DecodeQuery(c.Form, &in); err != nil {
			return nil, c.API.Protocol.Invalid("%v", err)
		}
		return run(c, in)
	}
}

// Name is the call's action as IAM writes it.
func (c *Call) Name() string { return c.API.Name + ":" + c.Action }

// Authorize is Check for the accesses that a call starts with. A dry run ends here.
func (c *Call) Authorize(accesses ...Access) error {
	if err := c.Check(accesses...); err != nil {
		return err
	}
	if c.Form.Get("DryRun") == "true" {
		return wire.StatusErrorf(http.StatusPreconditionFailed, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
	}
	return nil
}

// AuthorizeCreation also asks for the service's action that tags, if the call sends tags.
func (c *Call) AuthorizeCreation(access Access, tagAction string) error {
	if err := c.Authorize(access); err != nil || len(access.RequestTags) == 0 {
		return err
	}
	access.Action = tagAction
	return c.Check(access)
}

// Check asks IAM about each access. A nil Call is one service calling another, which is always allowed.
func (c *Call) Check(accesses ...Access) error {
	if c == nil {
		return nil
	}
	for _, access := range accesses {
		access.Action = cmp.Or(access.Action, c.Name())
		if reason := c.Caller.Refusal(access); reason != "" {
			return c.API.Protocol.Denied(reason)
		}
	}
	return nil
}

// PassRole is the access that handing a role to a service needs.
func PassRole(roleARN, service string) Access {
	return Access{Action: "iam:PassRole", Resource: roleARN, Keys: map[string]string{"iam:PassedToService": service}}
}
