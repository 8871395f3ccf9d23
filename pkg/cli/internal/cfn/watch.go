package cfn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/samber/lo"
)

const (
	firstPoll   = 50 * time.Millisecond
	longestPoll = 5 * time.Second
)

// watch follows one operation on a stack, by the stack's id, which outlasts its deletion.
type watch struct {
	Stack
	id *string
	// seen is the id of the newest event that needs no more showing.
	seen string
	// cause is the first failure. Later ones mostly follow from it.
	cause string
}

func busy(stack *types.Stack) bool {
	return strings.HasSuffix(string(stack.StackStatus), "_IN_PROGRESS")
}

func (s Stack) watchFromNow(ctx context.Context, stack *types.Stack) (*watch, error) {
	reply, err := s.Client.DescribeStackEvents(ctx, &cloudformation.DescribeStackEventsInput{StackName: stack.StackId})
	if err != nil {
		return nil, err
	}
	return &watch{Stack: s, id: stack.StackId, seen: lo.FromPtr(lo.FirstOrEmpty(reply.StackEvents).EventId)}, nil
}

// expect follows the stack, and returns an error unless it ends in the wanted status.
func (w *watch) expect(ctx context.Context, wanted types.StackStatus) (*types.Stack, error) {
	stack, err := w.follow(ctx)
	if err == nil && stack.StackStatus != wanted {
		err = fmt.Errorf("the stack %s ended in %s: %s\nCorrect that and run the same command again",
			w.Name, stack.StackStatus, cmp.Or(w.cause, lo.FromPtr(stack.StackStatusReason)))
	}
	return stack, err
}

// follow shows the stack's events until it is at rest.
func (w *watch) follow(ctx context.Context) (*types.Stack, error) {
	for pause := firstPoll; ; pause = min(pause*3/2, longestPoll) {
		stack, err := w.describe(ctx, w.id)
		if err == nil {
			err = w.showEvents(ctx)
		}
		if err != nil {
			if ctx.Err() != nil {
				err = errors.New("interrupted")
			}
			return nil, fmt.Errorf("%w\nCloudFormation carries on with the stack %s: run the same command again to follow it", err, w.Name)
		}
		if !busy(stack) {
			return stack, nil
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (w *watch) showEvents(ctx context.Context) error {
	var fresh []types.StackEvent
	pages := cloudformation.NewDescribeStackEventsPaginator(w.Client, &cloudformation.DescribeStackEventsInput{StackName: w.id})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		fresh = append(fresh, page.StackEvents...)
		if known := slices.IndexFunc(fresh, func(e types.StackEvent) bool { return lo.FromPtr(e.EventId) == w.seen }); known >= 0 {
			fresh = fresh[:known]
			break
		}
	}
	for _, event := range slices.Backward(fresh) {
		w.seen = lo.FromPtr(event.EventId)
		line := lo.FromPtr(event.LogicalResourceId)
		if strings.HasSuffix(string(event.ResourceStatus), "_FAILED") {
			line += ": " + lo.FromPtr(event.ResourceStatusReason)
			w.cause = cmp.Or(w.cause, line)
		}
		fmt.Fprintf(w.Progress, "%s  %-20s  %s\n", lo.FromPtr(event.Timestamp).Local().Format(time.TimeOnly), event.ResourceStatus, line)
	}
	return nil
}
