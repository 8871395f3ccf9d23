package catalog

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
)

// regionPrices are one region's on-demand list prices on one day.
type regionPrices struct {
	region, date string
	byType       map[string]float64
}

// baseCatalog is the built-in catalog, from which estimates start. It must not be modified.
var baseCatalog = sync.OnceValue(Embedded)

var builtInPrices = sync.OnceValue(func() []regionPrices {
	all := []regionPrices{{
		region: baseCatalog().Region, date: embeddedDate,
		byType: lo.Associate(baseCatalog().Types, func(t *InstanceType) (string, float64) { return t.Name, t.OnDemand }),
	}}
	rows := lo.Must(csv.NewReader(strings.NewReader(embeddedPrices)).ReadAll())
	for column := 1; column < len(rows[0]); column++ {
		prices := regionPrices{region: rows[0][column], date: rows[1][column], byType: map[string]float64{}}
		for _, row := range rows[2:] {
			if row[column] != "" {
				prices.byType[row[0]] = lo.Must(strconv.ParseFloat(row[column], 64))
			}
		}
		all = append(all, prices)
	}
	return all
})

// UseBuiltInPrices gives every type an on-demand price with no call to AWS: the region's list price where that is
// built in, and otherwise an estimate. Call it before the catalog is in use.
func (c *Catalog) UseBuiltInPrices() {
	listed, known := lo.Find(builtInPrices(), func(prices regionPrices) bool { return prices.region == c.Region })
	estimates, estimated := newEstimator(c.Region), 0
	for _, t := range c.Types {
		t.OnDemand = listed.byType[t.Name]
		t.Estimated = t.OnDemand == 0
		if t.Estimated {
			t.OnDemand = estimates.price(t)
			estimated++
		}
	}
	c.BuiltIn = true
	switch {
	case quotedInYuan(c.Region):
		c.PriceSource = "built-in estimates in yuan, from other regions' list prices"
	case !known:
		c.PriceSource = "built-in estimates from other regions' list prices"
	case estimated > 0:
		c.PriceSource = fmt.Sprintf("built-in list prices of %s, with estimates for %d of %d types", listed.date, estimated, len(c.Types))
	default:
		c.PriceSource = "built-in list prices of " + listed.date
	}
}
