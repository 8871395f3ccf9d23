package cloud

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"knative.dev/pkg/apis"
)

// ErrNotFound means that AWS does not know the resource. For a new one, that does not prove it is gone.
var ErrNotFound = errors.New("not found")

// ErrNoOfferings means that shortages, or a change of images or subnets, have left a request nothing to launch.
var ErrNoOfferings = errors.New("none of the instance types and zones can be launched now")

// ConfigError lists the fields that a user must correct. Retrying does not help until they have.
type ConfigError struct{ *apis.FieldError }

// NewConfigError returns an error about one field, such as spec.version. The field may be empty if the caller adds it.
func NewConfigError(field, format string, args ...any) error {
	return &ConfigError{&apis.FieldError{Message: fmt.Sprintf(format, args...), Paths: []string{field}}}
}

// Error puts every problem on one line, each after its field, so that the text suits a condition's message.
func (e *ConfigError) Error() string {
	var problems []string
	for _, problem := range e.WrappedErrors() {
		if fields := strings.Join(problem.Paths, ", "); fields != "" {
			problems = append(problems, fields+": "+problem.Message)
		} else {
			problems = append(problems, problem.Message)
		}
	}
	slices.Sort(problems)
	return strings.Join(problems, "; ")
}

// ErrNotOwned means that the name is taken by a resource that is not tagged as ours, and so is left alone.
var ErrNotOwned = errors.New("it exists in AWS without this object's tags, so it is left alone")

// Refusal means that AWS received a call and rejected it. The same cause always gives the same text.
type Refusal struct {
	Action, Code, Message string
}

func (r *Refusal) Error() string { return "AWS refused " + r.Action + ": " + r.Code + ": " + r.Message }

// Busy reports whether another change has to end first.
func (r *Refusal) Busy() bool {
	return r.Code == "ResourceInUseException" || r.Code == "ScalingActivityInProgress"
}
