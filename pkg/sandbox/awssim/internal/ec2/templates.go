package ec2

import (
	"reflect"
	"regexp"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

// Template is a launch template.
type Template struct {
	resource
	LaunchTemplateID, LaunchTemplateName      string
	CreateTime                                time.Time
	DefaultVersionNumber, LatestVersionNumber int

	versions map[int]*Version
}

// TemplateRef names a template, and one of its versions.
type TemplateRef struct{ LaunchTemplateID, LaunchTemplateName, Version string }

// Floating reports whether the version is $Latest or $Default, or left to be the default.
func (r TemplateRef) Floating() bool { return r.Version == "" || r.Version[0] == '$' }

const mostTemplates = 5000

var templateName = regexp.MustCompile(`^[a-zA-Z0-9().\-/_]{3,128}$`)

func (s *Service) template(ref TemplateRef) (*Template, error) {
	switch {
	case ref.LaunchTemplateID != "" && ref.LaunchTemplateName != "":
		return nil, badCombination("Either provide launch template ID or launch template name, but not both.")
	case ref.LaunchTemplateID != "":
		return find(s, s.templates, templateKind, ref.LaunchTemplateID)
	case ref.LaunchTemplateName == "":
		return nil, missing("launchTemplateName or launchTemplateId")
	}
	for _, t := range s.templates {
		if t.LaunchTemplateName == ref.LaunchTemplateName {
			return t, nil
		}
	}
	return nil, wire.Errorf("InvalidLaunchTemplateName.NotFoundException",
		"The specified launch template, with template name %s, does not exist.", ref.LaunchTemplateName)
}

func (s *Service) openTemplate(c *core.Call, ref TemplateRef) (*Template, error) {
	if err := s.checkUnknown(c, templateKind, ref.LaunchTemplateID); err != nil {
		return nil, err
	}
	t, err := s.template(ref)
	if err != nil {
		return nil, err
	}
	return t, c.Authorize(t.access(""))
}

// CreateTemplate makes a template with its first version.
func (s *Service) CreateTemplate(name, description string, data LaunchData, tags core.Tags) (*Template, error) {
	if !templateName.MatchString(name) {
		return nil, wire.Errorf("InvalidLaunchTemplateName.MalformedException",
			"A launch template name must be between 3 and 128 characters, and may contain letters, "+
				"numbers, and the following characters: - ( ) . / _.")
	}
	if _, err := s.template(TemplateRef{LaunchTemplateName: name}); err == nil {
		return nil, wire.Errorf("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	if len(s.templates) >= mostTemplates {
		return nil, wire.Errorf("LaunchTemplateLimitExceeded", "A region holds at most %d launch templates.", mostTemplates)
	}
	t := &Template{
		resource: resource{Tags: tags}, LaunchTemplateID: s.World.ID("lt"), LaunchTemplateName: name, CreateTime: s.World.Now,
		DefaultVersionNumber: 1, versions: map[int]*Version{},
	}
	if _, err := s.AddVersion(t, description, data); err != nil {
		return nil, err
	}
	return register(s, s.templates, templateKind, t.LaunchTemplateID, t), nil
}

// DeleteTemplate removes a template, if it exists.
func (s *Service) DeleteTemplate(id string) { forget(s, s.templates, id) }

type templateInput struct {
	TemplateRef
	ClientToken, VersionDescription string
	LaunchTemplateData              LaunchData
	TagSpecification                []tagSpecification
}

type templateOutput struct{ LaunchTemplate Template }

func (s *Service) createLaunchTemplate(c *core.Call, in templateInput) (templateOutput, error) {
	tags, err := tagsByType(in.TagSpecification, templateKind.name)
	if err != nil {
		return templateOutput{}, err
	}
	if err := c.Authorize(s.creating(c.Action, templateKind.name, tags[templateKind.name])...); err != nil {
		return templateOutput{}, err
	}
	if reflect.ValueOf(in.LaunchTemplateData).IsZero() {
		return templateOutput{}, missing("LaunchTemplateData")
	}
	return s.templateTokens.Once(s.World, c, in.ClientToken, func() (templateOutput, error) {
		t, err := s.CreateTemplate(in.LaunchTemplateName, in.VersionDescription, in.LaunchTemplateData, tags[templateKind.name])
		return templateOutput{lo.FromPtr(t)}, err
	})
}

func (s *Service) deleteLaunchTemplate(c *core.Call, in TemplateRef) (templateOutput, error) {
	t, err := s.openTemplate(c, in)
	if err != nil {
		return templateOutput{}, err
	}
	s.DeleteTemplate(t.LaunchTemplateID)
	return templateOutput{*t}, nil
}

type templatesInput struct {
	query
	LaunchTemplateID, LaunchTemplateName []string
}

type templatesOutput struct {
	LaunchTemplates []*Template
	NextToken       string
}

func (s *Service) describeLaunchTemplates(c *core.Call, in templatesInput) (out templatesOutput, _ error) {
	ids := in.LaunchTemplateID
	for _, name := range in.LaunchTemplateName {
		t, err := s.template(TemplateRef{LaunchTemplateName: name})
		if err != nil {
			return out, err
		}
		ids = append(ids, t.LaunchTemplateID)
	}
	templates, err := named(s, s.templates, templateKind, ids)
	if err != nil {
		return out, err
	}
	list := resourceListing(filters[*Template]{})
	list.least, list.most, list.defaultPage = 1, 200, 200
	out.LaunchTemplates, out.NextToken, err = list.page(s, c, in.query, templates)
	return out, err
}
