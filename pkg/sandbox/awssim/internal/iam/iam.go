// Package iam simulates roles, policies and instance profiles, and decides what a caller may do.
package iam

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Service holds the account's identities. Roles and profiles are keyed in lower case, as their names ignore case.
type Service struct {
	world    *core.World
	roles    map[string]*Role
	profiles map[string]*Profile
	// policies holds the account's own managed policies, by ARN.
	policies map[string]document
	keys     map[string]string
	used     map[use]bool
}

// New returns an account with no role.
func New(world *core.World) *Service {
	return &Service{
		world: world, roles: map[string]*Role{}, profiles: map[string]*Profile{}, policies: map[string]document{},
		keys: map[string]string{}, used: map[use]bool{},
	}
}

// API returns the service's actions.
func (s *Service) API() *core.API {
	return &core.API{Name: "iam", Protocol: wire.Query, Actions: map[string]core.Handler{
		"CreateRole":               core.ScopedOp(s.createRole),
		"CreateServiceLinkedRole":  core.ScopedOp(s.createServiceLinkedRole),
		"GetRole":                  core.ScopedOp(s.getRole),
		"ListRoles":                core.Op(s.listRoles),
		"DeleteRole":               s.onRole(func(r *Role, _ roleInput) error { return s.deleteRole(r) }),
		"TagRole":                  s.onRole(func(r *Role, in roleInput) error { return r.addTags(in.Tags) }),
		"AttachRolePolicy":         s.onRole(func(r *Role, in roleInput) error { return s.Attach(r, in.PolicyArn) }),
		"DetachRolePolicy":         s.onRole(func(r *Role, in roleInput) error { return r.Detach(in.PolicyArn) }),
		"ListAttachedRolePolicies": core.ScopedOp(s.listAttachedRolePolicies),
		"PutRolePolicy": s.onRole(func(r *Role, in roleInput) error {
			return r.PutInline(in.PolicyName, in.PolicyDocument)
		}),
		"SimulatePrincipalPolicy":       core.ScopedOp(s.simulatePrincipalPolicy),
		"CreateInstanceProfile":         core.ScopedOp(s.createInstanceProfile),
		"GetInstanceProfile":            core.ScopedOp(s.getInstanceProfile),
		"ListInstanceProfiles":          core.ScopedOp(s.listInstanceProfiles),
		"DeleteInstanceProfile":         s.onProfile(s.deleteInstanceProfile),
		"AddRoleToInstanceProfile":      s.onProfile(s.addRoleToInstanceProfile),
		"RemoveRoleFromInstanceProfile": s.onProfile(removeRoleFromInstanceProfile),
	}}
}

// entity is what roles and profiles have in common.
type entity struct {
	Arn, Path  string
	CreateDate time.Time
	Tags       core.Tags
}

var (
	entityName = regexp.MustCompile(`^[\w+=,.@-]+$`)
	entityPath = regexp.MustCompile(`^/([!-~]{1,510}/)?$`)
)

// ARN names one of the account's roles, policies, profiles or users.
func (s *Service) ARN(kind, path, name string) string {
	return s.world.Region.GlobalARN("iam", core.Account, kind+cmp.Or(path, "/")+name)
}

func (s *Service) newEntity(kind, path, name string, longest int, tags core.Tags) (entity, error) {
	path = cmp.Or(path, "/")
	if !entityName.MatchString(name) || len(name) > longest {
		return entity{}, wire.Query.Invalid("The %s name '%s' must have 1 to %d characters, all alphanumeric or among +=,.@_-",
			kind, name, longest)
	}
	if !entityPath.MatchString(path) {
		return entity{}, wire.Query.Invalid("The specified value for path is invalid. It must begin and end with /")
	}
	tags, err := core.Tags{}.Add(wire.Query, tags)
	return entity{Arn: s.ARN(kind, path, name), Path: path, CreateDate: s.world.Now, Tags: tags}, err
}

func (e *entity) addTags(tags core.Tags) (err error) {
	e.Tags, err = e.Tags.Add(wire.Query, tags)
	return err
}

type listInput struct {
	PathPrefix, Marker string
	MaxItems           int
}

type listing struct {
	IsTruncated bool
	Marker      string
}

func list[T any](c *core.Call, in listInput, items []T) ([]T, listing, error) {
	page, next, err := core.OrderedPage(c, core.Paging{Requested: in.MaxItems, Token: in.Marker, Max: 1000, Default: 100}, items)
	return page, listing{next != "", next}, err
}

func (in listInput) covers(e entity) bool { return strings.HasPrefix(e.Path, in.PathPrefix) }

func noSuchEntity(format string, args ...any) error {
	return wire.StatusErrorf(http.StatusNotFound, "NoSuchEntity", format, args...)
}

func conflict(code, format string, args ...any) error {
	return wire.StatusErrorf(http.StatusConflict, code, format, args...)
}
