package ec2

import (
	"strconv"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Version is one version of a launch template. It never changes.
type Version struct {
	Template           *Template `xml:"-"`
	VersionNumber      int
	VersionDescription string
	CreateTime         time.Time
	LaunchTemplateData LaunchData
}

const mostVersions = 10000

// Ref names the version by every means, with its number.
func (v *Version) Ref() TemplateRef {
	return TemplateRef{v.Template.LaunchTemplateID, v.Template.LaunchTemplateName, strconv.Itoa(v.VersionNumber)}
}

// Version finds a template's version. Without a number, that is the default one.
func (s *Service) Version(ref TemplateRef) (*Version, error) {
	t, err := s.template(ref)
	if err != nil {
		return nil, err
	}
	return t.version(ref.Version)
}

func (t *Template) version(name string) (*Version, error) {
	number, _ := strconv.Atoi(name)
	switch name {
	case "", "$Default":
		number = t.DefaultVersionNumber
	case "$Latest":
		number = t.LatestVersionNumber
	}
	if t.versions[number] == nil {
		return nil, wire.Errorf("InvalidLaunchTemplateId.VersionNotFound",
			"Could not find launch template version %s for %s.", name, t.LaunchTemplateID)
	}
	return t.versions[number], nil
}

// AddVersion gives a template its next version.
func (s *Service) AddVersion(t *Template, description string, data LaunchData) (*Version, error) {
	if err := data.checkToStore(); err != nil {
		return nil, err
	}
	if len(t.versions) >= mostVersions {
		return nil, wire.Errorf("VersionLimitExceeded", "A launch template holds at most %d versions.", mostVersions)
	}
	t.LatestVersionNumber++
	version := &Version{t, t.LatestVersionNumber, description, s.World.Now, data}
	t.versions[version.VersionNumber] = version
	return version, nil
}

type versionView struct {
	Version
	LaunchTemplateID, LaunchTemplateName string
	DefaultVersion                       bool
}

func (v *Version) view() versionView {
	t := v.Template
	return versionView{*v, t.LaunchTemplateID, t.LaunchTemplateName, t.DefaultVersionNumber == v.VersionNumber}
}

type versionOutput struct{ LaunchTemplateVersion versionView }

func (s *Service) createLaunchTemplateVersion(c *core.Call, in templateInput) (versionOutput, error) {
	t, err := s.openTemplate(c, in.TemplateRef)
	if err != nil {
		return versionOutput{}, err
	}
	return s.versionTokens.Once(s.World, c, in.ClientToken, func() (versionOutput, error) {
		version, err := s.AddVersion(t, in.VersionDescription, in.LaunchTemplateData)
		if err != nil {
			return versionOutput{}, err
		}
		return versionOutput{version.view()}, nil
	})
}

type versionsInput struct {
	query
	TemplateRef
	Versions []string `query:"LaunchTemplateVersion"`
}

type versionsOutput struct {
	LaunchTemplateVersionSet []versionView
	NextToken                string
}

func (s *Service) describeLaunchTemplateVersions(c *core.Call, in versionsInput) (out versionsOutput, _ error) {
	t, err := s.template(in.TemplateRef)
	if err != nil {
		return out, err
	}
	chosen := map[int]*Version{}
	for _, name := range in.Versions {
		version, err := t.version(name)
		if err != nil {
			return out, err
		}
		chosen[version.VersionNumber] = version
	}
	if len(chosen) == 0 {
		chosen = t.versions
	}
	views := lo.MapToSlice(chosen, func(_ int, v *Version) versionView { return v.view() })
	out.LaunchTemplateVersionSet, out.NextToken, err = listing[versionView]{
		least: 1, most: 200, defaultPage: 200, key: func(v versionView) string { return strconv.Itoa(v.VersionNumber) },
	}.page(s, c, in.query, views)
	return out, err
}
