// Package controllers lists the controller's loops, for the operator and for tests that drive them on a virtual clock.
package controllers

import (
	"context"

	"k8s.io/component-base/featuregate"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/delivery"
	"github.com/fleetwright/fleetwright/pkg/controllers/disruption"
	"github.com/fleetwright/fleetwright/pkg/controllers/fargate"
	"github.com/fleetwright/fleetwright/pkg/controllers/interruption"
	"github.com/fleetwright/fleetwright/pkg/controllers/launch"
	"github.com/fleetwright/fleetwright/pkg/controllers/lifecycle"
	"github.com/fleetwright/fleetwright/pkg/controllers/outcome"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools"
	"github.com/fleetwright/fleetwright/pkg/controllers/prices"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioner"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioning"
	"github.com/fleetwright/fleetwright/pkg/controllers/report"
	"github.com/fleetwright/fleetwright/pkg/controllers/sweep"
	"github.com/fleetwright/fleetwright/pkg/controllers/termination"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// Services are what the loops need beyond the cluster.
type Services struct {
	Cloud         cloud.Provider
	LoadBalancers cloud.LoadBalancers
	// Notices is nil without an interruption queue.
	Notices cloud.NoticeQueue
	// Pools and Fargate are called only while their gates are on. Without Gates, their loops do not run.
	Pools   cloud.Pools
	Fargate cloud.Fargate
	Gates   featuregate.FeatureGate
}

// Loops returns every loop.
func Loops(env loop.Env, services Services) []loop.Loop {
	loops := []loop.Loop{
		prices.New(env, services.Cloud),
		provisioner.New(env, services.Cloud),
		withCatalog(env, launch.New(env, services.Cloud)),
		withCatalog(env, provisioning.New(env)),
		withCatalog(env, lifecycle.New(env)),
		withCatalog(env, report.New(env)),
		withCatalog(env, delivery.New(env)),
		outcome.New(env),
		termination.New(env, services.Cloud, services.LoadBalancers),
		withCatalog(env, disruption.New(env)),
		sweep.New(env, services.Cloud),
	}
	if services.Gates != nil {
		loops = append(loops, pools.New(env, services.Pools, services.Gates), fargate.New(env, services.Fargate, services.Gates))
	}
	if services.Notices != nil {
		loops = append(loops, interruption.New(env, services.Notices, services.Cloud))
	}
	return loops
}

// withCatalog keeps a loop idle until the catalog has loaded. Without it, nodes have no size, labels or price.
func withCatalog(env loop.Env, l loop.Loop) loop.Loop {
	pass, loaded := l.Pass, false
	l.Wakes |= state.NodeSources
	l.Pass = func(ctx context.Context) (loop.Result, error) {
		loaded = loaded || len(env.Snapshot().Catalog.Types) > 0
		if !loaded {
			return loop.Result{}, nil
		}
		return pass(ctx)
	}
	return l
}
