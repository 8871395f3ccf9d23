package catalog

import "slices"

// retiredFamilies are those that AWS lists as its previous generations. Some cannot run today's images or kube-proxy,
// most lack the Nitro system, and little capacity is left of any.
var retiredFamilies = []string{
	"a1", "c1", "c3", "c4", "cc2", "cr1", "g2", "g3", "g3s", "hs1", "i2", "m1", "m2", "m3", "m4", "p2", "r3", "r4", "t1",
}

// Retired reports whether the type is of a previous generation, and so is launched only when it is named.
func (t *InstanceType) Retired() bool { return slices.Contains(retiredFamilies, t.Family()) }
