package launchtemplate

import (
	"testing"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
)

func TestANameFollowsTheContentAcrossReleases(t *testing.T) {
	spec := For(v1alpha1.Provider{}, v1alpha1.Resolved{
		InstanceProfile: "node", SecurityGroups: []string{"sg-1"},
	}, v1alpha1.AMI{ID: "ami-1"})
	spec.Tags = map[string]string{"a": "1", "b": "2"}
	const recorded = "fleetwright-1cce2e05b0ea91b0f2db422e6476a08b"
	if spec.Name() != recorded {
		t.Errorf("got %s: an upgrade would make every template again", spec.Name())
	}
	if spec.UserData = []byte("x"); spec.Name() == recorded {
		t.Error("other content has the same name")
	}
}
