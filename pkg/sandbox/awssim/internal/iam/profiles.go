package iam

import (
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// Profile is an instance profile.
type Profile struct {
	entity
	InstanceProfileName, InstanceProfileID string
	// Role is nil in an empty profile.
	Role *Role `xml:"-"`
	// UsableAt is when EC2 has heard of the profile.
	UsableAt time.Time `xml:"-"`
}

// ProfileSpec asks for an instance profile.
type ProfileSpec struct {
	InstanceProfileName, Path string
	Tags                      core.Tags
}

// propagation is how many transitions pass before EC2 accepts a new profile.
const propagation = 3

// Profile returns the profile with this name, or nil.
func (s *Service) Profile(name string) *Profile { return s.profiles[strings.ToLower(name)] }

// CreateProfile makes an empty profile.
func (s *Service) CreateProfile(spec ProfileSpec) (*Profile, error) {
	common, err := s.newEntity("instance-profile", spec.Path, spec.InstanceProfileName, 128, spec.Tags)
	if err != nil {
		return nil, err
	}
	if s.Profile(spec.InstanceProfileName) != nil {
		return nil, conflict("EntityAlreadyExists", "Instance Profile %s already exists.", spec.InstanceProfileName)
	}
	profile := &Profile{
		entity: common, InstanceProfileName: spec.InstanceProfileName, InstanceProfileID: uniqueID("AIPA", s.world.UUID()),
		UsableAt: s.world.Now.Add(propagation * s.world.Transition),
	}
	s.profiles[strings.ToLower(spec.InstanceProfileName)] = profile
	return profile, nil
}

// RemoveProfile deletes a profile, whether or not it holds a role.
func (s *Service) RemoveProfile(name string) { delete(s.profiles, strings.ToLower(name)) }

func (s *Service) profilesOf(role *Role) []*Profile {
	return lo.Filter(core.Sorted(s.profiles), func(p *Profile, _ int) bool { return p.Role == role })
}

type profileView struct {
	Profile
	Roles []Role
}

func (p *Profile) view() profileView {
	if p.Role == nil {
		return profileView{Profile: *p}
	}
	return profileView{*p, []Role{p.Role.listed()}}
}

type profileInput struct {
	InstanceProfileName, RoleName string
}

func (s *Service) openProfile(c *core.Call, in profileInput) (*Profile, error) {
	access := core.Access{Resource: s.ARN("instance-profile", "", in.InstanceProfileName)}
	profile := s.Profile(in.InstanceProfileName)
	if profile != nil {
		access.Resource, access.ResourceTags = profile.Arn, profile.Tags
	}
	if err := c.Authorize(access); err != nil {
		return nil, err
	}
	if profile == nil {
		return nil, noSuchEntity("Instance Profile %s cannot be found.", in.InstanceProfileName)
	}
	return profile, nil
}

// onProfile makes the handler of an action that changes a profile and returns nothing.
func (s *Service) onProfile(change func(*core.Call, *Profile, profileInput) error) core.Handler {
	return core.ScopedOp(func(c *core.Call, in profileInput) (core.None, error) {
		profile, err := s.openProfile(c, in)
		if err != nil {
			return core.None{}, err
		}
		return core.None{}, change(c, profile, in)
	})
}

type profileOutput struct{ InstanceProfile profileView }

func (s *Service) createInstanceProfile(c *core.Call, in ProfileSpec) (profileOutput, error) {
	access := core.Access{Resource: s.ARN("instance-profile", in.Path, in.InstanceProfileName), RequestTags: in.Tags}
	if err := c.AuthorizeCreation(access, "iam:TagInstanceProfile"); err != nil {
		return profileOutput{}, err
	}
	profile, err := s.CreateProfile(in)
	if err != nil {
		return profileOutput{}, err
	}
	return profileOutput{profile.view()}, nil
}

func (s *Service) getInstanceProfile(c *core.Call, in profileInput) (profileOutput, error) {
	profile, err := s.openProfile(c, in)
	if err != nil {
		return profileOutput{}, err
	}
	return profileOutput{profile.view()}, nil
}

func (s *Service) deleteInstanceProfile(_ *core.Call, profile *Profile, _ profileInput) error {
	if profile.Role != nil {
		return conflict("DeleteConflict", "Cannot delete entity, must remove roles from instance profile first.")
	}
	s.RemoveProfile(profile.InstanceProfileName)
	return nil
}

func (s *Service) addRoleToInstanceProfile(c *core.Call, profile *Profile, in profileInput) error {
	role := s.Role(in.RoleName)
	if role == nil {
		return noSuchEntity("The role with name %s cannot be found.", in.RoleName)
	}
	if err := c.Check(core.PassRole(role.Arn, s.world.Region.EC2Principal())); err != nil {
		return err
	}
	if profile.Role != nil {
		return conflict("LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1")
	}
	profile.Role = role
	return nil
}

func removeRoleFromInstanceProfile(_ *core.Call, profile *Profile, in profileInput) error {
	if profile.Role == nil || !strings.EqualFold(profile.Role.RoleName, in.RoleName) {
		return noSuchEntity("The role with name %s cannot be found in the instance profile.", in.RoleName)
	}
	profile.Role = nil
	return nil
}

type profileList struct {
	listing
	InstanceProfiles []profileView
}

func (s *Service) listInstanceProfiles(c *core.Call, in listInput) (out profileList, err error) {
	if err := c.Authorize(core.Access{Resource: s.ARN("instance-profile", in.PathPrefix, "")}); err != nil {
		return out, err
	}
	views := lo.FilterMap(core.Sorted(s.profiles), func(p *Profile, _ int) (profileView, bool) {
		view := p.view()
		view.Tags = nil // Lists leave tags out.
		return view, in.covers(p.entity)
	})
	out.InstanceProfiles, out.listing, err = list(c, in, views)
	return out, err
}
