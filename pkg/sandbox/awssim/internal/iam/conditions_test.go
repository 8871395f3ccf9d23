package iam

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
)

func TestConditions(t *testing.T) {
	access := core.Access{Action: "ec2:CreateTags", RequestTags: core.Tags{"team": "web", "Name": "one"}}
	for condition, want := range map[string]bool{
		`"StringEquals": {"aws:requesttag/TEAM": ["db", "web"]}`: true,
		`"StringEquals": {"aws:RequestTag/team": "Web"}`:         false,
		`"StringEquals": {"aws:RequestTag/absent": "*"}`:         false,
		`"StringLike": {"aws:RequestTag/absent": "*"}`:           false,
		`"StringLike": {"aws:RequestTag/team": ["x", "w?b"]}`:    true,
		`"StringEqualsIfExists": {"aws:RequestTag/absent": "x"}`: true,
		`"StringEqualsIfExists": {"aws:RequestTag/team": "x"}`:   false,
	} {
		policy, err := ParsePolicy(`{"Statement": {"Effect": "Allow", "Action": "*", "Condition": {` + condition + `}}}`)
		if err != nil {
			t.Fatal(err)
		}
		if got := policy.Statement[0].covers(access); got != want {
			t.Errorf("%s holds: got %t, want %t", condition, got, want)
		}
	}
}
