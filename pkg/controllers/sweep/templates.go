package sweep

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/controllers/internal/instances"
)

const (
	templateInterval = 10 * time.Minute
	// templateIdle is how long a template must have gone unused. One that is needed again is made again.
	templateIdle = 30 * time.Minute
)

// sweepTemplates deletes the launch templates that no instance, open batch or recent request uses.
func (c *controller) sweepTemplates(ctx context.Context, listed []cloud.Instance) error {
	now := c.Clock.Now()
	if now.Sub(c.templatesSwept) < templateInterval {
		return nil
	}
	c.templatesSwept = now
	templates, err := c.cloud.Templates(ctx)
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, instance := range listed {
		used[instance.TemplateID] = used[instance.TemplateID] || !instance.State.Ended()
	}
	idle := lo.Filter(templates, func(t cloud.Template, _ int) bool {
		return !used[t.ID] && now.Sub(lo.Latest(t.CreatedAt, t.UsedAt)) >= templateIdle
	})
	if len(idle) == 0 {
		return nil
	}
	all, err := instances.ReadMachines(ctx, c.Env)
	if err != nil {
		return err
	}
	for _, machine := range all {
		for _, template := range lo.FromPtr(lo.FromPtr(machine.Status.Batch).Request).Templates {
			used[template.ID] = true
		}
	}
	var errs []error
	for _, template := range idle {
		if used[template.ID] {
			continue
		}
		if err := c.cloud.DeleteTemplate(ctx, template.ID); err == nil {
			c.swept.WithLabelValues("template").Inc()
		} else {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
