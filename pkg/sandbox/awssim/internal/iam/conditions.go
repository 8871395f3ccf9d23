package iam

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// operator is a condition's name, taken apart: ForAllValues:StringNotLikeIfExists has every part.
type operator struct {
	forAll, forAny, negated, ifExists, null bool
	matches                                 func(wanted, value string) bool
}

func parseOperator(name string) (op operator, known bool) {
	name, op.forAll = strings.CutPrefix(name, "ForAllValues:")
	name, op.forAny = strings.CutPrefix(name, "ForAnyValue:")
	name, op.ifExists = strings.CutSuffix(name, "IfExists")
	op.negated = strings.Contains(name, "Not")
	switch strings.Replace(name, "Not", "", 1) {
	case "StringEquals":
		op.matches = func(wanted, value string) bool { return wanted == value }
	case "StringEqualsIgnoreCase", "Bool":
		op.matches = strings.EqualFold
	case "StringLike", "ArnLike", "ArnEquals":
		op.matches = core.Glob
	case "Null":
		op.null = true
	default:
		return op, false
	}
	return op, true
}

func (op operator) holds(wanted []scalar, values []string) bool {
	passes := func(value string) bool {
		return op.negated != slices.ContainsFunc(wanted, func(w scalar) bool { return op.matches(string(w), value) })
	}
	switch {
	case op.null:
		return slices.Contains(wanted, scalar(strconv.FormatBool(len(values) == 0)))
	case len(values) == 0:
		return op.ifExists || op.forAll || op.negated && !op.forAny
	case op.forAny:
		return slices.ContainsFunc(values, passes)
	default:
		return lo.EveryBy(values, passes)
	}
}

func (s statement) conditionsHold(access core.Access) bool {
	for name, byKey := range s.Condition {
		op, _ := parseOperator(name)
		for key, wanted := range byKey {
			if !op.holds(wanted, valuesOf(key, access)) {
				return false
			}
		}
	}
	return true
}

// valuesOf looks a condition key up in the request. Keys ignore case, those of tags too.
func valuesOf(key string, access core.Access) []string {
	service, _, _ := strings.Cut(access.Action, ":")
	family, tag, _ := strings.Cut(strings.ToLower(key), "/")
	switch family {
	case "aws:resourcetag", service + ":resourcetag":
		return lookUp(access.ResourceTags, tag)
	case "aws:requesttag":
		return lookUp(access.RequestTags, tag)
	case "aws:tagkeys":
		return access.RequestTags.Keys()
	case "aws:requestedregion", service + ":region":
		return []string{string(access.Region)}
	case "aws:principalaccount", "aws:sourceaccount":
		return []string{core.Account}
	case "aws:securetransport":
		// The simulator stands in for endpoints that are all HTTPS.
		return []string{"true"}
	}
	return lookUp(access.Keys, key)
}

func lookUp(values map[string]string, key string) []string {
	for name, value := range values {
		if strings.EqualFold(name, key) {
			return []string{value}
		}
	}
	return nil
}
