package constraints

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// A Fingerprint is text that is equal only for equal rules, so that they can share what is derived from them.
// Each kind of part ends in a control byte of its own, which no label can hold, so parts never run together.
type CacheKey []byte

// Text adds strings.
func (f CacheKey) Text(texts ...string) CacheKey {
	for _, text := range texts {
		f = append(append(f, text...), 0)
	}
	return append(f, 1)
}

// Number adds a number.
func (f CacheKey) Number(n int) CacheKey { return append(strconv.AppendInt(f, int64(n), 36), 2) }

func (f CacheKey) clause(c Clause) CacheKey {
	for _, r := range c {
		f = f.Text(r.Key, string(r.Operator)).Text(r.Values...)
	}
	return append(f, 3)
}

// Selectors adds selectors.
func (f CacheKey) Selectors(selectors ...Selector) CacheKey {
	for _, selector := range selectors {
		for _, clause := range selector {
			f = f.clause(clause)
		}
		f = append(f, 4)
	}
	return append(f, 5)
}

func (f CacheKey) tolerations(tolerations []corev1.Toleration) CacheKey {
	for _, t := range tolerations {
		f = f.Text(t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	return append(f, 6)
}
