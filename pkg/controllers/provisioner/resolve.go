package provisioner

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

const (
	refreshInterval = time.Minute
	// problemInterval is shorter, since someone is probably at work on what is missing.
	problemInterval = 15 * time.Second
	// lookupTimeout bounds the wait of the other Provisioners' next pass.
	lookupTimeout = 20 * time.Second
)

// resolution is the state of a Provisioner's look-ups in AWS.
type resolution struct {
	// generation is the one that was last looked up, and next is when to look again.
	generation int64
	next       time.Time
	// result is the last definite answer for the current provider settings, and nil when there is none.
	result *lookupResult
	// err is the last look-up's transient error.
	err error
}

type lookupResult struct {
	settings v1alpha1.Provider
	found    v1alpha1.Resolved
	// problem says what a user must correct.
	problem string
}

// resolve looks up the selectors when that is due.
func (c *controller) resolve(ctx context.Context, provisioner *v1alpha1.Provisioner, r *resolution) {
	if r.generation == provisioner.Generation && c.Clock.Now().Before(r.next) {
		return
	}
	settings := provisioner.Spec.Provider
	if r.result != nil && !equality.Semantic.DeepEqual(r.result.settings, settings) {
		r.result = nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found, err := c.cloud.Resolve(ctx, provisioner.Name, settings, provisioner.Status.Resolved)
	now := c.Clock.Now()
	r.generation = provisioner.Generation
	r.err = nil
	switch config, misconfigured := errors.AsType[*cloud.ConfigError](err); {
	case err == nil:
		r.result = &lookupResult{settings: settings, found: found}
		r.next = now.Add(refreshInterval)
	case misconfigured:
		r.result = &lookupResult{settings: settings, found: found, problem: config.Error()}
		r.next = now.Add(problemInterval)
	default:
		c.Log.Error(err, "Could not resolve a Provisioner, so its last result stands", "provisioner", provisioner.Name)
		r.err = err
		r.next = now.Add(c.lookups.Next(provisioner.UID))
	}
}
