package iam

import (
	"net/url"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Role is an IAM role.
type Role struct {
	entity
	RoleName, RoleID, Description string
	// AssumeRolePolicyDocument is escaped as in a URL.
	AssumeRolePolicyDocument string
	PermissionsBoundary      *boundary

	trust    Policy
	inline   map[string]document
	attached []string
}

type boundary struct{ PermissionsBoundaryType, PermissionsBoundaryArn string }

// RoleSpec asks for a role.
type RoleSpec struct {
	RoleName, Path, Description, AssumeRolePolicyDocument, PermissionsBoundary string
	Tags                                                                       core.Tags
}

// Role returns the role with this name, or nil.
func (s *Service) Role(name string) *Role { return s.roles[strings.ToLower(name)] }

// RoleByARN returns the role with this ARN, or nil.
func (s *Service) RoleByARN(arn string) *Role {
	if role := s.Role(arn[strings.LastIndex(arn, "/")+1:]); role != nil && role.Arn == arn {
		return role
	}
	return nil
}

// CreateRole makes a role.
func (s *Service) CreateRole(spec RoleSpec) (*Role, error) {
	common, err := s.newEntity("role", spec.Path, spec.RoleName, 64, spec.Tags)
	if err != nil {
		return nil, err
	}
	if s.Role(spec.RoleName) != nil {
		return nil, conflict("EntityAlreadyExists", "Role with name %s already exists.", spec.RoleName)
	}
	role := &Role{
		entity: common, RoleName: spec.RoleName, RoleID: uniqueID("AROA", s.world.UUID()), Description: spec.Description,
		inline: map[string]document{},
	}
	if spec.PermissionsBoundary != "" {
		role.PermissionsBoundary = &boundary{"Policy", spec.PermissionsBoundary}
	}
	if err := role.SetTrust(spec.AssumeRolePolicyDocument); err != nil {
		return nil, err
	}
	s.roles[strings.ToLower(role.RoleName)] = role
	return role, nil
}

// RemoveRole deletes a role with its policies. It fails while an instance profile holds the role.
func (s *Service) RemoveRole(role *Role) error {
	if s.Role(role.RoleName) != role {
		return nil
	}
	if len(s.profilesOf(role)) > 0 {
		return conflict("DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
	}
	delete(s.roles, strings.ToLower(role.RoleName))
	return nil
}

// SetTrust replaces the policy that says who may assume the role.
func (r *Role) SetTrust(text string) error {
	policy, err := ParsePolicy(text)
	if err != nil {
		return wire.Errorf("MalformedPolicyDocument", "%v", err)
	}
	r.trust, r.AssumeRolePolicyDocument = policy, url.PathEscape(text)
	return nil
}

// Trusts reports whether a service may assume the role on behalf of a resource.
func (r *Role) Trusts(service, sourceARN string) bool {
	return r.trust.Admits(service, core.Access{Action: "sts:AssumeRole", Keys: map[string]string{"aws:SourceArn": sourceARN}})
}

// TrustPolicy is a document that lets one service assume a role.
func TrustPolicy(service string) string {
	return `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":{"Service":"` + service + `"},"Action":"sts:AssumeRole"}]}`
}

// roleInput has the parameters of every action on a role that exists.
type roleInput struct {
	listInput
	Tags                                            core.Tags
	RoleName, PolicyArn, PolicyName, PolicyDocument string
}

func (s *Service) openRole(c *core.Call, in roleInput) (*Role, error) {
	access := core.Access{Resource: s.ARN("role", "", in.RoleName), RequestTags: in.Tags}
	if in.PolicyArn != "" {
		access.Keys = map[string]string{"iam:PolicyARN": in.PolicyArn}
	}
	role := s.Role(in.RoleName)
	if role != nil {
		access.Resource, access.ResourceTags = role.Arn, role.Tags
	}
	if err := c.Authorize(access); err != nil {
		return nil, err
	}
	if role == nil {
		return nil, noSuchEntity("The role with name %s cannot be found.", in.RoleName)
	}
	return role, nil
}

// onRole makes the handler of an action that changes a role and returns nothing.
func (s *Service) onRole(change func(*Role, roleInput) error) core.Handler {
	return core.ScopedOp(func(c *core.Call, in roleInput) (core.None, error) {
		role, err := s.openRole(c, in)
		if err != nil {
			return core.None{}, err
		}
		return core.None{}, change(role, in)
	})
}

func (s *Service) createRole(c *core.Call, in RoleSpec) (out struct{ Role *Role }, err error) {
	access := core.Access{Resource: s.ARN("role", in.Path, in.RoleName), RequestTags: in.Tags}
	if err := c.AuthorizeCreation(access, "iam:TagRole"); err != nil {
		return out, err
	}
	out.Role, err = s.CreateRole(in)
	return out, err
}

var linkedRoles = map[string]string{
	"spot.amazonaws.com":          "AWSServiceRoleForEC2Spot",
	"autoscaling.amazonaws.com":   "AWSServiceRoleForAutoScaling",
	"eks-nodegroup.amazonaws.com": "AWSServiceRoleForAmazonEKSNodegroup",
	"eks-fargate.amazonaws.com":   "AWSServiceRoleForAmazonEKSForFargate",
}

func (s *Service) createServiceLinkedRole(c *core.Call, in struct{ AWSServiceName string }) (out struct{ Role *Role }, err error) {
	service := in.AWSServiceName
	spec := RoleSpec{
		RoleName: linkedRoles[service], Path: "/aws-service-role/" + service + "/", AssumeRolePolicyDocument: TrustPolicy(service),
	}
	access := core.Access{Resource: s.ARN("role", spec.Path, spec.RoleName), Keys: map[string]string{"iam:AWSServiceName": service}}
	switch err := c.Authorize(access); {
	case err != nil:
		return out, err
	case spec.RoleName == "":
		return out, wire.Errorf("InvalidInput", "Cannot find Service Linked Role template for %s", service)
	case s.Role(spec.RoleName) != nil:
		return out, wire.Errorf("InvalidInput", "Service role name %s has been taken in this account, please try a different suffix.",
			spec.RoleName)
	}
	out.Role, err = s.CreateRole(spec)
	return out, err
}

func (s *Service) getRole(c *core.Call, in roleInput) (out struct{ Role *Role }, err error) {
	out.Role, err = s.openRole(c, in)
	return out, err
}

func (s *Service) deleteRole(role *Role) error {
	if len(role.attached)+len(role.inline) > 0 {
		return conflict("DeleteConflict", "Cannot delete entity, must detach all policies first.")
	}
	return s.RemoveRole(role)
}

type roleList struct {
	listing
	Roles []Role
}

// listed is the role as lists show it, without its tags.
func (r *Role) listed() Role {
	brief := *r
	brief.Tags = nil
	return brief
}

func (s *Service) listRoles(c *core.Call, in listInput) (out roleList, err error) {
	roles := lo.FilterMap(core.Sorted(s.roles), func(r *Role, _ int) (Role, bool) { return r.listed(), in.covers(r.entity) })
	out.Roles, out.listing, err = list(c, in, roles)
	return out, err
}

// Has reports whether one of AWS's managed policies is attached.
func (r *Role) Has(policyName string) bool {
	return slices.ContainsFunc(r.attached, func(arn string) bool { return strings.HasSuffix(arn, ":iam::aws:policy/"+policyName) })
}
