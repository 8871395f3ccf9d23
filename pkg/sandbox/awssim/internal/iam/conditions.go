package iam

import (
	"slices"
	"strings"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

// ifExists ends the name of an operator that also holds when the request lacks the key.
const ifExists = "IfExists"

// operators are the condition operators that the simulator can evaluate. ParsePolicy refuses any other.
var operators = map[string]func(wanted, value string) bool{
	"StringEquals": func(wanted, value string) bool { return wanted == value },
	"StringLike":   core.Glob,
	"ArnLike":      core.Glob,
	"Bool":         strings.EqualFold,
}

func (s statement) conditionsHold(access core.Access) bool {
	for name, byKey := range s.Condition {
		operator, optional := strings.CutSuffix(name, ifExists)
		for key, wanted := range byKey {
			value, present := valueOf(key, access)
			matches := func(w string) bool { return operators[operator](w, value) }
			if present && !slices.ContainsFunc(wanted, matches) || !present && !optional {
				return false
			}
		}
	}
	return true
}

// valueOf looks a condition key up in the request. Keys ignore case, those of tags too.
func valueOf(key string, access core.Access) (string, bool) {
	service, _, _ := strings.Cut(access.Action, ":")
	family, tag, _ := strings.Cut(strings.ToLower(key), "/")
	switch family {
	case "aws:resourcetag", service + ":resourcetag":
		return lookUp(access.ResourceTags, tag)
	case "aws:requesttag":
		return lookUp(access.RequestTags, tag)
	case "aws:requestedregion":
		return string(access.Region), true
	case "aws:securetransport":
		// The simulator stands in for endpoints that are all HTTPS.
		return "true", true
	}
	return lookUp(access.Keys, key)
}

func lookUp(values map[string]string, key string) (string, bool) {
	for name, value := range values {
		if strings.EqualFold(name, key) {
			return value, true
		}
	}
	return "", false
}
