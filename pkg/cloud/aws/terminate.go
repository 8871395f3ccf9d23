package aws

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

const (
	// idsPerTerminate is below the 1,000 allowed, so that a call need not wait for AWS's token bucket to be full.
	idsPerTerminate = 200
	// terminateCalls keeps a list full of bad ids from holding up the caller. It is the size of AWS's token bucket for this call.
	terminateCalls = 100
)

var (
	instanceIDPattern = regexp.MustCompile(`\bi-[0-9a-z]+\b`)
	errUnconfirmed    = errors.New("EC2 did not confirm that the instance is ending")
)

// Terminate implements cloud.Provider. One unknown, forbidden or protected instance fails a whole call, so the
// rest are sent again without it.
func (p *Provider) Terminate(ctx context.Context, instanceIDs []string) map[string]error {
	failed := map[string]error{}
	for _, id := range instanceIDs {
		failed[id] = errUnconfirmed
	}
	queue := slices.Collect(slices.Chunk(lo.Uniq(instanceIDs), idsPerTerminate))
	described := sync.OnceValues(func() (map[string]cloud.Instance, error) { return p.Describe(ctx, instanceIDs) })
	for sent := 0; len(queue) > 0 && sent < terminateCalls; sent++ {
		// Depth first, so that the calls allowed end some instances and are not all spent on halving.
		queue = append(p.terminate(ctx, queue[0], failed, described), queue[1:]...)
	}
	return failed
}

// description asks EC2 about all the instances of a Terminate, once.
type description func() (map[string]cloud.Instance, error)

// withoutGone records the result for each instance that has ended or is unknown, and returns the rest. When EC2 forgets
// an instance it also forgets its tags, so a policy that is scoped by tags denies the call instead of returning
// NotFound.
func withoutGone(ids []string, failed map[string]error, described description) []string {
	known, err := described()
	if err != nil {
		return ids
	}
	var live []string
	for _, id := range ids {
		switch instance, found := known[id]; {
		case !found:
			failed[id] = fmt.Errorf("instance %s: %w", id, cloud.ErrNotFound)
		case instance.State.Ended():
			delete(failed, id)
		default:
			live = append(live, id)
		}
	}
	return live
}

// terminate makes one call, records its results in failed, and returns the lists of ids to send again.
func (p *Provider) terminate(ctx context.Context, ids []string, failed map[string]error, described description) [][]string {
	reply, err := p.ec2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})
	if err == nil {
		for _, change := range reply.TerminatingInstances {
			if cloud.InstanceState(lo.FromPtr(change.CurrentState).Name).Ended() {
				delete(failed, lo.FromPtr(change.InstanceId))
			}
		}
		return nil
	}
	if calls.Denied(err) {
		if live := withoutGone(ids, failed, described); len(live) < len(ids) {
			return slices.Collect(slices.Chunk(live, idsPerTerminate))
		}
	}
	code := calls.Code(err)
	rejected, rest := ids, []string(nil)
	aboutOne := strings.HasPrefix(code, "InvalidInstanceID") || code == "OperationNotPermitted" || calls.Denied(err)
	if aboutOne && len(ids) > 1 {
		named := lo.Keyify(instanceIDPattern.FindAllString(calls.Message(err), -1))
		rejected, rest = lo.FilterReject(ids, func(id string, _ int) bool { return lo.HasKey(named, id) })
		if len(rejected) == 0 {
			for _, id := range ids {
				failed[id] = fmt.Errorf("%w, as another may be at fault: %s", errUnconfirmed, code)
			}
			return [][]string{ids[:len(ids)/2], ids[len(ids)/2:]}
		}
	}
	if code == "InvalidInstanceID.NotFound" {
		err = fmt.Errorf("%w: %w", cloud.ErrNotFound, err)
	}
	for _, id := range rejected {
		failed[id] = err
	}
	if len(rest) == 0 {
		return nil
	}
	return [][]string{rest}
}
