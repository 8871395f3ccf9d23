package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// Launch implements cloud.Provider.
//
// The batch's id is the client token, so sending a batch again returns the first call's result. A rejection is
// different: AWS may check permissions, quotas and templates before it looks at the token, so a rejected replay says
// nothing about an earlier call. If an earlier call is unconfirmed, a rejection becomes final only once that call's
// instances would have shown in a listing.
func (p *Provider) Launch(ctx context.Context, batch v1alpha1.Batch) (cloud.Outcome, error) {
	if batch.Request == nil {
		return cloud.Outcome{}, fmt.Errorf("the batch %s has no request", batch.ID)
	}
	known := p.batches.get(batch.ID, p.clock.Now())
	known.Lock()
	defer known.Unlock()
	if known.outcome == nil {
		outcome, err := p.launch(ctx, batch, known)
		if err != nil {
			return cloud.Outcome{}, fmt.Errorf("launching the batch %s: %w", batch.ID, err)
		}
		p.reclassifyDenials(ctx, batch, known, &outcome)
		p.finalize(batch, &outcome)
		known.outcome = &outcome
	}
	return cloud.Outcome{Instances: slices.Clone(known.outcome.Instances), Failures: slices.Clone(known.outcome.Failures)}, nil
}

// earlierCalls is what a listing shows of a batch's earlier calls.
type earlierCalls struct {
	instances []cloud.Instance
	// complete means that those calls launched nothing else.
	complete bool
}

func (p *Provider) launch(ctx context.Context, batch v1alpha1.Batch, known *batchRecord) (cloud.Outcome, error) {
	earlier, err := p.findEarlierInstances(ctx, batch, known)
	if err != nil {
		return cloud.Outcome{}, fmt.Errorf("looking for its instances: %w", err)
	}
	if earlier.complete && len(earlier.instances) > 0 {
		return cloud.Outcome{Instances: earlier.instances}, nil // The token may have expired, and would then launch more.
	}

	reply, err := p.ec2.CreateFleet(ctx, fleetInput(batch), retryOnlyThrottling)
	switch {
	case err == nil:
		outcome := fleetOutcome(batch, reply, p.clock.Now())
		outcome.Instances = lo.UniqBy(append(earlier.instances, outcome.Instances...), func(i cloud.Instance) string { return i.ID })
		if !earlier.complete && len(outcome.Instances) < int(batch.Size) && !explainsShortfall(outcome.Failures) {
			return cloud.Outcome{}, errors.New("a replay's reply is short without saying why, so its instances must show in a listing")
		}
		return outcome, nil
	case calls.IsThrottle(calls.Code(err)):
		return cloud.Outcome{}, err
	case !calls.Refused(err):
		known.unconfirmedAt = p.clock.Now()
		return cloud.Outcome{}, err
	case calls.Code(err) == "IdempotentParameterMismatch" && known.unconfirmedAt.IsZero():
		known.unconfirmedAt = p.clock.Now() // Someone else has used the token.
		return cloud.Outcome{}, err
	case !earlier.complete:
		return cloud.Outcome{}, fmt.Errorf("a replay was refused, and an earlier call's instances may yet show: %w", err)
	}
	return cloud.Outcome{Failures: classify(batch.Request, []fleetError{{code: calls.Code(err), message: calls.Message(err)}}, false)}, nil
}

func (p *Provider) findEarlierInstances(ctx context.Context, batch v1alpha1.Batch, known *batchRecord) (earlierCalls, error) {
	if known.unconfirmedAt.IsZero() {
		return earlierCalls{complete: true}, nil
	}
	asOf := p.clock.Now()
	instances, err := describe(ctx, p, instanceOf, calls.Filter("tag:"+v1alpha1.TagBatch, batch.ID), p.ofCluster())
	if err != nil {
		if asOf.Sub(known.preparedAt) < cloud.VisibilityDelay {
			return earlierCalls{}, nil // The token is fresh, so a replay is safe while listings are down.
		}
		return earlierCalls{}, err
	}
	instances = lo.UniqBy(instances, func(i cloud.Instance) string { return i.ID })
	// One call launches all of a batch's instances, so the first of them dates it.
	launchedAt := known.unconfirmedAt
	for _, instance := range instances {
		launchedAt = lo.Earliest(launchedAt, instance.LaunchedAt)
	}
	return earlierCalls{instances, len(instances) >= int(batch.Size) || asOf.Sub(launchedAt) >= cloud.VisibilityDelay}, nil
}

// explainsShortfall reports whether the failures say why a batch was not filled. Throttling does not: the replay itself
// may have been throttled, which hides the first call's result.
func explainsShortfall(failures []cloud.Failure) bool {
	return slices.ContainsFunc(failures, func(failure cloud.Failure) bool { return !calls.IsThrottle(failure.Code) })
}

// finalize sorts and completes a final outcome, and updates the template cache and the address estimates.
func (p *Provider) finalize(batch v1alpha1.Batch, outcome *cloud.Outcome) {
	slices.SortFunc(outcome.Instances, func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) })
	for i := range outcome.Instances {
		outcome.Instances[i].CapacityType = batch.Request.CapacityType
	}
	if len(outcome.Instances) < int(batch.Size) && len(outcome.Failures) == 0 {
		outcome.Failures = []cloud.Failure{{
			Kind: cloud.Transient, Code: "Unfilled",
			Message: fmt.Sprintf("the fleet launched %d of %d instances, and its reasons are not known",
				len(outcome.Instances), batch.Size),
		}}
	}
	if slices.ContainsFunc(outcome.Failures, func(failure cloud.Failure) bool { return failure.Kind == cloud.TemplateMissing }) {
		for _, template := range batch.Request.Templates {
			p.templates.Forget(template.ID)
		}
	}
	p.addresses.recordLaunched(batch.ID, outcome.Instances)
}
