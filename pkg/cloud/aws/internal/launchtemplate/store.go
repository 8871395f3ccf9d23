package launchtemplate

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"

	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// Version is the version that holds a template's content. Other content gets another template.
const Version = 1

// rememberedFor is how long an unused template stays in the cache. Idle templates are deleted sooner, so this drops
// only those that a node still runs on, or that someone else has deleted. Finding one again takes two calls.
const rememberedFor = time.Hour

// Store makes launch templates and remembers them. It is safe for concurrent use.
type Store struct {
	ec2    *ec2.Client
	clock  clock.PassiveClock
	making singleflight.Group

	mu     sync.Mutex
	byName map[string]entry
}

type entry struct {
	id     string
	usedAt time.Time
}

// NewStore returns a store that knows no template yet.
func NewStore(client *ec2.Client, clock clock.PassiveClock) *Store {
	return &Store{ec2: client, clock: clock, byName: map[string]entry{}}
}

// Ensure returns the id of the template with this content, and makes it if need be.
func (s *Store) Ensure(ctx context.Context, spec Spec) (string, error) {
	name := spec.Name()
	id, err, _ := s.making.Do(name, func() (id any, err error) {
		s.mu.Lock()
		known, found := s.byName[name]
		s.mu.Unlock()
		if !found {
			if known.id, err = s.create(ctx, name, spec); err != nil {
				return "", fmt.Errorf("creating a launch template: %w", err)
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		now := s.clock.Now()
		maps.DeleteFunc(s.byName, func(_ string, other entry) bool { return now.Sub(other.usedAt) > rememberedFor })
		s.byName[name] = entry{known.id, now}
		return known.id, nil
	})
	return id.(string), err
}

// create tries to create the template, and looks it up only if that is rejected. That takes one call for a new
// template, and two after a restart.
func (s *Store) create(ctx context.Context, name string, spec Spec) (string, error) {
	created, err := s.ec2.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name,
		LaunchTemplateData: spec.Data(),
		TagSpecifications:  calls.TagSpecifications(spec.Tags, types.ResourceTypeLaunchTemplate),
	})
	if err == nil {
		return lo.FromPtr(created.LaunchTemplate.LaunchTemplateId), nil
	}
	if !calls.Refused(err) {
		return "", err
	}
	// AWS does not document its code for a name that is taken, so any refusal may mean that.
	existing, lookErr := s.ec2.DescribeLaunchTemplates(ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{name}})
	switch {
	case lookErr != nil && !calls.Refused(lookErr):
		return "", lookErr
	case lookErr != nil || len(existing.LaunchTemplates) == 0:
		return "", err
	}
	return lo.FromPtr(existing.LaunchTemplates[0].LaunchTemplateId), nil
}

// Forget makes the next Ensure look for the template in EC2 again.
func (s *Store) Forget(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byName, func(_ string, known entry) bool { return known.id == id })
}

// UsedAt returns when the template of this name was last asked for, or zero.
func (s *Store) UsedAt(name string) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[name].usedAt
}
