package aws

import (
	"errors"
	"strings"

	"github.com/aws/smithy-go"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
)

// The codes with which EKS and IAM say that something does not exist.
const (
	eksNotFound  = "ResourceNotFoundException"
	noSuchEntity = "NoSuchEntity"
)

// asRefusal turns a rejection by AWS into a *cloud.Refusal, and returns any other error unchanged.
func asRefusal(err error) error {
	call, isCall := errors.AsType[*smithy.OperationError](err)
	if !isCall || !calls.Refused(err) {
		return err
	}
	return &cloud.Refusal{Action: call.Operation(), Code: calls.Code(err), Message: calls.Message(err)}
}

// errorOnly is asRefusal for a call whose reply is not needed.
func errorOnly[Reply any](_ Reply, err error) error { return asRefusal(err) }

// describeIssues puts EKS's reports into one line. Each kind of resource has its own type for them.
func describeIssues[Issue any](issues []Issue, read func(Issue) (code string, message *string)) string {
	return strings.Join(lo.Map(issues, func(issue Issue, _ int) string {
		code, message := read(issue)
		return code + ": " + lo.FromPtr(message)
	}), "; ")
}
