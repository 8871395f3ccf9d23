package cloud

import (
	"errors"
	"strings"
)

// ErrNotFound means that AWS does not know the resource. For a new one, that does not prove it is gone.
var ErrNotFound = errors.New("not found")

// ErrNoPools means that shortages, or a change of images or subnets, have left an order nothing to launch.
var ErrNoPools = errors.New("none of the instance types and zones can be launched now")

// ConfigError lists what a user must correct. Trying again will not help until they have.
type ConfigError struct {
	Problems []string
}

func (e *ConfigError) Error() string { return strings.Join(e.Problems, "; ") }

// ErrForeign means that the name is taken by a resource that is not tagged as ours, and so is left alone.
var ErrForeign = errors.New("it exists in AWS without this object's tags, so it is left alone")

// Refusal means that AWS received a call and rejected it. The same cause always gives the same text.
type Refusal struct {
	Action, Code, Message string
}

func (r *Refusal) Error() string { return "AWS refused " + r.Action + ": " + r.Code + ": " + r.Message }

// Busy reports whether another change has to end first.
func (r *Refusal) Busy() bool {
	return r.Code == "ResourceInUseException" || r.Code == "ScalingActivityInProgress"
}
