package cfn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"
	"github.com/aws/smithy-go"
	"github.com/samber/lo"
)

// tagOwner names the command that made a stack. CloudFormation copies it to the stack's resources.
const tagOwner = "fleetwright.sh/stack"

var neverCreated = []types.StackStatus{types.StackStatusRollbackComplete, types.StackStatusRollbackFailed, types.StackStatusCreateFailed}

// Stack applies and deletes one stack. Each method can be run again after a failure or an interruption.
type Stack struct {
	Client *cloudformation.Client
	Name   string
	// Owner is the command at work. A stack that another made is never touched.
	Owner string
	// Progress gets a line for each event.
	Progress io.Writer
	// Approve sees the changes before any is made, and may refuse them.
	Approve func([]Change) error
}

// Apply makes the stack match the template, and returns its outputs.
func (s Stack) Apply(ctx context.Context, template *Template) (map[string]string, error) {
	body, err := template.YAML()
	if err != nil {
		return nil, err
	}
	current, err := s.settled(ctx)
	if err != nil {
		return nil, err
	}
	switch {
	case current == nil || slices.Contains(neverCreated, current.StackStatus):
		current, err = s.create(ctx, current, body)
	case current.StackStatus == types.StackStatusDeleteFailed:
		err = fmt.Errorf("the stack %s is partly deleted: finish deleting it first", s.Name)
	case current.StackStatus == types.StackStatusUpdateRollbackFailed:
		err = fmt.Errorf("the stack %[1]s could not undo an update: run aws cloudformation continue-update-rollback --stack-name %[1]s",
			s.Name)
	default:
		current, err = s.update(ctx, current, body)
	}
	if err != nil {
		return nil, err
	}
	return lo.SliceToMap(current.Outputs, func(o types.Output) (string, string) {
		return lo.FromPtr(o.OutputKey), lo.FromPtr(o.OutputValue)
	}), nil
}

// Delete deletes the stack, and reports whether there was one.
func (s Stack) Delete(ctx context.Context) (existed bool, err error) {
	current, err := s.settled(ctx)
	if err != nil || current == nil {
		return false, err
	}
	changes, err := s.changes(ctx, current, nil)
	if err != nil {
		return true, err
	}
	if err := s.Approve(changes); err != nil {
		return true, err
	}
	return true, s.delete(ctx, current)
}

// create first clears away what is left of a failed attempt, which CloudFormation cannot update.
func (s Stack) create(ctx context.Context, failed *types.Stack, body []byte) (*types.Stack, error) {
	changes, err := compare(nil, body)
	if err != nil {
		return nil, err
	}
	if err := s.Approve(changes); err != nil {
		return nil, err
	}
	if failed != nil {
		fmt.Fprintln(s.Progress, "Deleting what is left of the last attempt.")
		if err := s.delete(ctx, failed); err != nil {
			return nil, err
		}
	}
	created, err := s.Client.CreateStack(ctx, &cloudformation.CreateStackInput{
		StackName: &s.Name, TemplateBody: new(string(body)), Capabilities: []types.Capability{types.CapabilityCapabilityNamedIam},
		Tags: []types.Tag{{Key: new(tagOwner), Value: &s.Owner}},
	})
	if err != nil {
		return nil, err
	}
	return (&watch{Stack: s, id: created.StackId}).expect(ctx, types.StackStatusCreateComplete)
}

func (s Stack) update(ctx context.Context, current *types.Stack, body []byte) (*types.Stack, error) {
	changes, err := s.changes(ctx, current, body)
	if err != nil {
		return nil, err
	}
	if len(changes) == 0 {
		fmt.Fprintf(s.Progress, "The stack %s is up to date.\n", s.Name)
		return current, nil
	}
	if err := s.Approve(changes); err != nil {
		return nil, err
	}
	w, err := s.watchFromNow(ctx, current)
	if err != nil {
		return nil, err
	}
	_, err = s.Client.UpdateStack(ctx, &cloudformation.UpdateStackInput{
		StackName: current.StackId, TemplateBody: new(string(body)), Capabilities: []types.Capability{types.CapabilityCapabilityNamedIam},
	})
	if refusedWith(err, "No updates are to be performed") {
		return current, nil
	} else if err != nil {
		return nil, err
	}
	return w.expect(ctx, types.StackStatusUpdateComplete)
}

func (s Stack) delete(ctx context.Context, current *types.Stack) error {
	w, err := s.watchFromNow(ctx, current)
	if err != nil {
		return err
	}
	if _, err := s.Client.DeleteStack(ctx, &cloudformation.DeleteStackInput{StackName: current.StackId}); err != nil {
		return err
	}
	_, err = w.expect(ctx, types.StackStatusDeleteComplete)
	return err
}

func (s Stack) changes(ctx context.Context, current *types.Stack, body []byte) ([]Change, error) {
	applied, err := s.body(ctx, current)
	if err != nil {
		return nil, err
	}
	return compare(applied, body)
}

func (s Stack) body(ctx context.Context, current *types.Stack) ([]byte, error) {
	reply, err := s.Client.GetTemplate(ctx, &cloudformation.GetTemplateInput{StackName: current.StackId})
	return []byte(lo.FromPtr(lo.FromPtr(reply).TemplateBody)), err
}

// settled returns the stack once any earlier run's work has ended, or nil if there is none.
func (s Stack) settled(ctx context.Context) (*types.Stack, error) {
	current, err := s.describe(ctx, &s.Name)
	if refusedWith(err, "does not exist") {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	switch owner, tagged := lo.Find(current.Tags, func(tag types.Tag) bool { return lo.FromPtr(tag.Key) == tagOwner }); {
	case !tagged:
		return nil, fmt.Errorf("the stack %s was not made by this command, so it is left alone", s.Name)
	case lo.FromPtr(owner.Value) != s.Owner:
		return nil, fmt.Errorf("the stack %s was made by fleetwright %s, so it is left alone", s.Name, lo.FromPtr(owner.Value))
	case !busy(current):
		return current, nil
	}
	fmt.Fprintf(s.Progress, "The stack %s is %s. Waiting for that to end.\n", s.Name, current.StackStatus)
	w, err := s.watchFromNow(ctx, current)
	if err != nil {
		return nil, err
	}
	if current, err = w.follow(ctx); err != nil || current.StackStatus == types.StackStatusDeleteComplete {
		return nil, err
	}
	return current, nil
}

func (s Stack) describe(ctx context.Context, nameOrID *string) (*types.Stack, error) {
	reply, err := s.Client.DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: nameOrID})
	if err != nil {
		return nil, err
	}
	if len(reply.Stacks) == 0 {
		return nil, fmt.Errorf("CloudFormation says nothing of the stack %s", s.Name)
	}
	return &reply.Stacks[0], nil
}

// refusedWith looks at the message, since CloudFormation has one code for all of these.
func refusedWith(err error, words string) bool {
	refusal, isRefusal := errors.AsType[smithy.APIError](err)
	return isRefusal && refusal.ErrorCode() == "ValidationError" && strings.Contains(refusal.ErrorMessage(), words)
}
