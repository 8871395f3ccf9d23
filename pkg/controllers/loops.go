// Package controllers lists the controller's loops. Each loop has a package below this one and runs on pkg/loop. Loops never
// wake each other directly: each saves its step on a Machine, where the next one finds it.
//
// A pending pod gets a node in four steps:
//
//  1. provisioning batches the pending pods, calls scheduling.Plan, and creates a Machine for each planned node.
//  2. launch sends those Machines to EC2 CreateFleet, and records each one's instance (condition Launched).
//  3. lifecycle labels the new Node, keeps kube-scheduler off it with a hold, and waits until it can run pods
//     (Registered, Initialized).
//  4. delivery binds the planned pods to the Node, and then ends the hold (Delivered).
//
// For a pool's Machine, pools takes the place of launch: it grows the group and records the instance.
//
// A node is replaced in three steps:
//
//  1. disruption calls disruption.Decide, taints the chosen node, and creates Machines for its replacements, which go
//     through launch and lifecycle as above. Once they are ready, it deletes the old Machine.
//  2. termination drains the old node, while delivery binds the evicted pods' successors to the replacements.
//  3. termination ends the instance, and removes the finalizers of the Node and the Machine.
//
// The other loops keep the inputs current (prices, provisioner), react to AWS (interruption, sweep, statuschecks, zonalshift),
// serve ProvisioningRequests (requests), help surplus nodes to empty (scaledown), manage Fargate profiles (fargate) and record
// results (outcome, report, history, commitments, buffers). Under --observe-only, observe runs in place of them all.
package controllers

import (
	"context"

	"k8s.io/component-base/featuregate"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster/state"
	"github.com/fleetwright/fleetwright/pkg/controllers/buffers"
	"github.com/fleetwright/fleetwright/pkg/controllers/commitments"
	"github.com/fleetwright/fleetwright/pkg/controllers/delivery"
	"github.com/fleetwright/fleetwright/pkg/controllers/disruption"
	"github.com/fleetwright/fleetwright/pkg/controllers/fargate"
	"github.com/fleetwright/fleetwright/pkg/controllers/history"
	"github.com/fleetwright/fleetwright/pkg/controllers/interruption"
	"github.com/fleetwright/fleetwright/pkg/controllers/launch"
	"github.com/fleetwright/fleetwright/pkg/controllers/lifecycle"
	"github.com/fleetwright/fleetwright/pkg/controllers/outcome"
	"github.com/fleetwright/fleetwright/pkg/controllers/pools"
	"github.com/fleetwright/fleetwright/pkg/controllers/prices"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioner"
	"github.com/fleetwright/fleetwright/pkg/controllers/provisioning"
	"github.com/fleetwright/fleetwright/pkg/controllers/report"
	"github.com/fleetwright/fleetwright/pkg/controllers/requests"
	"github.com/fleetwright/fleetwright/pkg/controllers/scaledown"
	"github.com/fleetwright/fleetwright/pkg/controllers/statuschecks"
	"github.com/fleetwright/fleetwright/pkg/controllers/sweep"
	"github.com/fleetwright/fleetwright/pkg/controllers/termination"
	"github.com/fleetwright/fleetwright/pkg/controllers/zonalshift"
	"github.com/fleetwright/fleetwright/pkg/loop"
)

// Loops returns every loop of a controller that acts. The notices are nil without an interruption queue.
func Loops(env loop.Env, account cloud.Account, notices cloud.NoticeQueue, gates featuregate.FeatureGate) []loop.Loop {
	loops := []loop.Loop{
		zonalshift.New(env, account),
		prices.New(env, account),
		provisioner.New(env, account),
		withCatalog(env, launch.New(env, account)),
		withCatalog(env, provisioning.New(env)),
		withCatalog(env, requests.New(env)),
		withCatalog(env, lifecycle.New(env)),
		withCatalog(env, report.New(env)),
		withCatalog(env, commitments.New(env)),
		withCatalog(env, buffers.New(env)),
		withCatalog(env, delivery.New(env)),
		outcome.New(env),
		termination.New(env, account),
		withCatalog(env, disruption.New(env)),
		withCatalog(env, scaledown.New(env)),
		sweep.New(env, account),
		statuschecks.New(env, account),
		pools.New(env, account, gates),
		fargate.New(env, account, gates),
	}
	if env.History != nil {
		loops = append(loops, history.New(env))
	}
	if notices != nil {
		loops = append(loops, interruption.New(env, notices, account))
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
