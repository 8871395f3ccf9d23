package aws

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// spotTagsRetry is how long spot requests go untagged after IAM has denied their tags.
const spotTagsRetry = time.Hour

func (p *Provider) mayTagSpotRequests() bool {
	denied := p.spotTagsDenied.Load()
	return denied == nil || p.clock.Since(*denied) >= spotTagsRetry
}

// reclassifyDenials recognizes two IAM denials that a new batch gets past without the user's help. One is caused by a
// launch template that has been deleted. The other is for tags on spot requests, which are dropped so that the launch
// can succeed.
func (p *Provider) reclassifyDenials(ctx context.Context, batch v1alpha1.Batch, known *batchRecord, outcome *cloud.Outcome) {
	isDenial := func(failure cloud.Failure) bool { return failure.Code == "UnauthorizedOperation" }
	denial, denied := lo.Find(outcome.Failures, isDenial)
	if !denied {
		return
	}
	templates := lo.Map(batch.Request.Templates, func(template v1alpha1.FleetTemplate, _ int) string { return template.ID })
	// If the message names no resource, the only way to tell is to try without the tags.
	mayBeTags := len(outcome.Instances) == 0 && batch.Request.CapacityType == v1alpha1.Spot &&
		(strings.Contains(denial.Message, "spot-instances-request") || !strings.Contains(denial.Message, "on resource"))
	switch {
	case p.lacksTemplate(ctx, templates...):
		denial = cloud.Failure{Kind: cloud.TemplateMissing, Code: denial.Code, Message: "a launch template has gone, and is made again"}
	case mayBeTags && known.tagsSpotRequests:
		p.spotTagsDenied.Store(new(p.clock.Now()))
		denial = cloud.Failure{Kind: cloud.Transient, Code: denial.Code, Message: "the launch is tried again with no tags on its spot " +
			"requests, which fleetwright bootstrap apply permits: " + denial.Message}
	case mayBeTags:
		p.spotTagsDenied.Store(nil)
		return
	default:
		return
	}
	outcome.Failures = append(lo.Reject(outcome.Failures, func(failure cloud.Failure, _ int) bool { return isDenial(failure) }), denial)
}
