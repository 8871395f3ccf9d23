package main

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/test/fixtures/day"
)

// player does to a cluster what the day's users do.
type player struct {
	kube client.Client
	day  *day.Day

	services map[string]*appsv1.Deployment
	// late is the longest that an event was applied after its time.
	late time.Duration
}

// play creates the workloads, applies each event at its time, and returns at the day's end.
func (p *player) play(ctx context.Context, start time.Time) error {
	if err := p.createWorkloads(ctx); err != nil {
		return err
	}
	for _, event := range p.day.Events {
		if event.At >= p.day.Length {
			break
		}
		if !sleepUntil(ctx, start.Add(event.At)) {
			return ctx.Err()
		}
		if err := p.apply(ctx, event); err != nil {
			return fmt.Errorf("the event for %s at %s: %w", event.Name, event.At, err)
		}
		p.late = max(p.late, time.Since(start)-event.At)
	}
	sleepUntil(ctx, start.Add(p.day.Length))
	return ctx.Err()
}

func (p *player) createWorkloads(ctx context.Context) error {
	p.services = map[string]*appsv1.Deployment{}
	for _, object := range p.day.Objects {
		object := object.DeepCopyObject().(client.Object)
		switch object := object.(type) {
		case *v1alpha1.Provisioner:
			continue
		case *appsv1.Deployment:
			p.services[object.Name] = object
		}
		if err := p.kube.Create(ctx, object); err != nil {
			return fmt.Errorf("creating %s: %w", object.GetName(), err)
		}
	}
	return nil
}

func (p *player) apply(ctx context.Context, event day.Event) error {
	if event.Do == day.RunJob {
		return p.kube.Create(ctx, event.Job.DeepCopy())
	}
	service := p.services[event.Name]
	patch := client.MergeFrom(service.DeepCopy())
	if event.Do == day.Scale {
		service.Spec.Replicas = &event.Replicas
	} else {
		day.Roll(service, event.At)
	}
	return p.kube.Patch(ctx, service, patch)
}

// sleepUntil reports whether the moment came before the context ended.
func sleepUntil(ctx context.Context, moment time.Time) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(time.Until(moment)):
		return true
	}
}
