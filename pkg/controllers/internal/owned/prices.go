package owned

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
)

// SetPricesCondition keeps the condition BuiltInPrices for as long as it holds. Until a catalog has loaded, it changes nothing.
func SetPricesCondition(conditions *[]metav1.Condition, prices *catalog.Catalog, generation int64, now time.Time) {
	switch {
	case prices.BuiltIn:
		builtIn := True("NoPricingAPI")
		builtIn.Message = "The controller plans with " + prices.PriceSource
		Set(conditions, v1alpha1.ConditionBuiltInPrices, builtIn, generation, now)
	case len(prices.Types) > 0:
		meta.RemoveStatusCondition(conditions, v1alpha1.ConditionBuiltInPrices)
	}
}
