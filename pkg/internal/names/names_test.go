package names

import (
	"strings"
	"testing"
)

func TestNamesAreStableAndFit(t *testing.T) {
	if got := []string{Stack("prod"), Queue("prod"), Node("prod", "eu-west-1"), Controller("prod", "eu-west-1")}; strings.Join(got, " ") !=
		"fleetwright-prod fleetwright-prod fleetwright-prod-eu-west-1-node fleetwright-prod-eu-west-1-controller" {
		t.Errorf("the names changed: %v", got)
	}
	got := IAMPath("prod", "eu-west-1") + Hashed(PoolPrefix, "abc")
	if got != "/fleetwright/eu-west-1/prod/fleetwright-pool-ba7816bf8f01cfea414140de5dae2223" {
		t.Errorf("the path or the hash changed: %s", got)
	}
	seen := map[string]bool{}
	for _, cluster := range []string{"a_b", "a-b", strings.Repeat("x", 24), strings.Repeat("x", 99) + "a", strings.Repeat("x", 99) + "b"} {
		name := Controller(cluster, "ap-southeast-7")
		if seen[name] || len(name) > 64 || strings.Contains(name, "_") {
			t.Errorf("%s gives %s, which is taken, too long or no stack's name", cluster, name)
		}
		seen[name] = true
	}
}
