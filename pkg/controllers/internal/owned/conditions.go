package owned

import (
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/featuregate"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

// True returns a condition that holds.
func True(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

// False returns a condition that does not hold.
func False(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

// GateOff returns the condition of what cannot be done without a feature gate.
func GateOff(gate featuregate.Feature, consequence string) metav1.Condition {
	return False("GateOff", fmt.Sprintf("The feature gate %s is off, so %s", gate, consequence))
}

// ErrorCondition turns an error into a condition, whose status is Unknown if the error is transient.
func ErrorCondition(err error) metav1.Condition {
	refusal, refused := errors.AsType[*cloud.Refusal](err)
	_, misconfigured := errors.AsType[*cloud.ConfigError](err)
	switch {
	case errors.Is(err, cloud.ErrNotOwned):
		return False("NotOurs", err.Error())
	case misconfigured:
		return False("Unresolved", err.Error())
	case refused && refusal.Busy():
		return False("Waiting", err.Error())
	case refused:
		return False("Refused", err.Error())
	default:
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "AWSError", Message: err.Error()}
	}
}

// IfTransient returns the error if it is transient, and so worth logging and retrying. It returns nil if a condition says it
// all.
func IfTransient(err error) error {
	if err != nil && ErrorCondition(err).Status == metav1.ConditionUnknown {
		return err
	}
	return nil
}

// Set records a condition. Unknown does not replace what is known of the same generation.
func Set(conditions *[]metav1.Condition, name string, condition metav1.Condition, generation int64, now time.Time) {
	last := lo.FromPtr(meta.FindStatusCondition(*conditions, name))
	if condition.Status == metav1.ConditionUnknown && last.ObservedGeneration == generation {
		return
	}
	condition.Type = name
	condition.ObservedGeneration = generation
	condition.LastTransitionTime = metav1.NewTime(now)
	condition.Message = lo.Ellipsis(condition.Message, 8000)
	meta.SetStatusCondition(conditions, condition)
}

// SetPricesCondition keeps the condition BuiltInPrices for as long as it holds. Until a catalog has loaded, it changes nothing.
func SetPricesCondition(conditions *[]metav1.Condition, prices *catalog.Catalog, windows bool, generation int64, now time.Time) {
	switch {
	case windows && prices.WindowsSource != "":
		estimated := True("NoWindowsPrices", "The controller plans with "+prices.WindowsSource)
		Set(conditions, v1alpha1.ConditionBuiltInPrices, estimated, generation, now)
	case prices.BuiltIn:
		builtIn := True("NoPricingAPI", "The controller plans with "+prices.PriceSource)
		Set(conditions, v1alpha1.ConditionBuiltInPrices, builtIn, generation, now)
	case len(prices.Types) > 0:
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionBuiltInPrices)
	}
}
