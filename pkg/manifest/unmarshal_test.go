package manifest

import "testing"

func TestOnlyNumbersAreTakenForHugeOnes(t *testing.T) {
	for value, want := range map[string]bool{
		`"1e999"`: true, `" -1.5E-999 "`: true, `1e+999`: true,
		`"1e99"`: false, `"node-123"`: false, `"sha256:0a1e345"`: false, `"12345"`: false,
	} {
		if got := hasHugeNumber([]byte(`{"a":` + value + `}`)); got != want {
			t.Errorf("%s: got %t", value, got)
		}
	}
}
