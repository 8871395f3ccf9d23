package aws

import (
	"testing"
	"time"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
)

func TestSubnetsAreChosenByTheRoomThatLaunchesLeave(t *testing.T) {
	var book subnetAddresses
	book.observe("small", 200)
	book.observe("large", 250)
	now := time.Now()
	want := func(batch, subnet string) {
		t.Helper()
		if got := book.choose(now, []v1alpha1.Subnet{{ID: "small", Zone: "a"}, {ID: "large", Zone: "a"}},
			batch, 2, 30)["a"]; got != subnet {
			t.Errorf("%s: got %s, want %s", batch, got, subnet)
		}
	}
	want("first", "large")
	want("while the first is in flight", "small")
	book.recordLaunched("while the first is in flight", nil)
	book.recordLaunched("first", []cloud.Instance{{SubnetID: "large"}, {SubnetID: "elsewhere"}})
	want("after one of the first went elsewhere", "large")
	now = now.Add(pendingUseLifetime + time.Second)
	want("once EC2's figures show them", "large")
}
