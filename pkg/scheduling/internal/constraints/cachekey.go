package constraints

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
)

// A CacheKey identifies a set of rules, so that equal rules share what is derived from them. Each kind of part ends in
// its own control byte, which no label can contain, so different rules never give the same key.
type CacheKey []byte

// Text appends strings to the key.
func (k CacheKey) Text(texts ...string) CacheKey {
	for _, text := range texts {
		k = append(append(k, text...), 0)
	}
	return append(k, 1)
}

// Number appends a number to the key.
func (k CacheKey) Number(n int) CacheKey { return append(strconv.AppendInt(k, int64(n), 36), 2) }

func (k CacheKey) clause(c Clause) CacheKey {
	for _, r := range c {
		k = k.Text(r.Key, string(r.Operator)).Text(r.Values...)
	}
	return append(k, 3)
}

// Selectors appends selectors to the key.
func (k CacheKey) Selectors(selectors ...Selector) CacheKey {
	for _, selector := range selectors {
		for _, clause := range selector {
			k = k.clause(clause)
		}
		k = append(k, 4)
	}
	return append(k, 5)
}

func (k CacheKey) tolerations(tolerations []corev1.Toleration) CacheKey {
	for _, t := range tolerations {
		k = k.Text(t.Key, string(t.Operator), t.Value, string(t.Effect))
	}
	return append(k, 6)
}
