package awssim_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
)

func idsOf(instances []types.Instance) []string {
	return lo.Map(instances, func(i types.Instance, _ int) string { return *i.InstanceId })
}

func TestTerminatedInstancesLingerForAnHour(t *testing.T) {
	a := newAccount(t)
	free := *a.subnet("private-a1").AvailableIpAddressCount
	ids := a.running(1)
	state := func() types.InstanceStateName {
		return a.describe(&ec2.DescribeInstancesInput{InstanceIds: ids})[0].State.Name
	}
	expect(t, "at first", state(), "running")
	a.terminate(ids...)
	expect(t, "at once", state(), "shutting-down")
	a.clock.Step(time.Hour)
	expect(t, "later", state(), "terminated")
	expect(t, "terminating again", a.terminate(ids...), "")
	expect(t, "free addresses", *a.subnet("private-a1").AvailableIpAddressCount, free)
	a.clock.Step(transition)
	expect(t, "after an hour", a.terminate(ids...), "InvalidInstanceID.NotFound")
}

func TestTerminateIsAllOrNothingButForProtection(t *testing.T) {
	a := newAccount(t)
	inA := a.running(2)
	inB := must(a.ec2.RunInstances(t.Context(), &ec2.RunInstancesInput{
		ImageId: new(a.parameter(latestImage)), InstanceType: "c5.large", SubnetId: a.subnet("private-b1").SubnetId,
		MinCount: new(int32(1)), MaxCount: new(int32(1)),
	})).Instances[0].InstanceId
	expect(t, "one wrong id", a.terminate(inA[0], "i-00000000000000000"), "InvalidInstanceID.NotFound")
	expect(t, "spared", len(a.alive()), 3)

	must(a.ec2.ModifyInstanceAttribute(t.Context(), &ec2.ModifyInstanceAttributeInput{
		InstanceId: &inA[0], DisableApiTermination: &types.AttributeBooleanValue{Value: new(true)},
	}))
	expect(t, "one protected", a.terminate(inA[0], inA[1], *inB), "OperationNotPermitted")
	expect(t, "its zone is saved", a.countBy(byZone), map[string]int{"us-east-1a": 2})
}

func TestPagesVaryAndMayBeEmpty(t *testing.T) {
	a := newAccount(t)
	ids := a.running(200)
	var empty int
	var first []string
	for pages := ec2.NewDescribeInstancesPaginator(a.ec2, &ec2.DescribeInstancesInput{MaxResults: new(int32(5))}); pages.HasMorePages(); {
		page := must(pages.NextPage(t.Context()))
		if len(page.Reservations) == 0 {
			empty++
		}
		for _, reservation := range page.Reservations {
			first = append(first, idsOf(reservation.Instances)...)
		}
	}
	expect(t, "every instance once", sorted(first), sorted(ids))
	expect(t, "some pages are empty", empty > 0, true)
	expect(t, "same order twice", slices.Equal(first, idsOf(a.describe(&ec2.DescribeInstancesInput{}))), false)
}

func TestFiltersAndTags(t *testing.T) {
	a := newAccount(t)
	ids := a.running(3)
	must(a.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids[:2], Tags: tagged("", "team", "web/shop").Tags}))
	must(a.ec2.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: ids[1:], Tags: []types.Tag{{Key: new("team")}}}))
	for name, c := range map[string]struct {
		filters []types.Filter
		want    []string
	}{
		"wildcard":    {filterBy("tag:team", "w*p"), ids[:1]},
		"key":         {filterBy("tag-key", "team"), ids[:1]},
		"values or":   {filterBy("instance-id", ids[0], ids[2], "i-0"), []string{ids[0], ids[2]}},
		"filters and": {append(filterBy("tag-key", "team"), filterBy("instance-state-name", "stopped")...), nil},
	} {
		expect(t, name, sorted(idsOf(a.describe(&ec2.DescribeInstancesInput{Filters: c.filters}))), sorted(c.want))
	}
	rows := must(a.ec2.DescribeTags(t.Context(), &ec2.DescribeTagsInput{Filters: filterBy("key", "team")})).Tags
	expect(t, "DescribeTags", []string{*rows[0].ResourceId, *rows[0].Value}, []string{ids[0], "web/shop"})

	for want, in := range map[string]*ec2.DescribeInstancesInput{
		"InvalidParameterValue":       {Filters: filterBy("colour", "red")},
		"FilterLimitExceeded":         {Filters: filterBy("instance-id", lo.Times(201, strconv.Itoa)...)},
		"InvalidParameterCombination": {InstanceIds: ids, MaxResults: new(int32(10))},
		"InvalidInstanceID.Malformed": {InstanceIds: []string{"web"}},
	} {
		expect(t, "refusal", code(a.ec2.DescribeInstances(t.Context(), in)), want)
	}
}

func TestRateLimits(t *testing.T) {
	a := newAccount(t, throttled)
	template, ids := a.template("web"), a.running(1)
	admitted := func(call func() string) (count int) {
		for call() == "" {
			count++
		}
		return count
	}
	list := func() string { return code(a.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{})) }
	expect(t, "unfiltered listings", admitted(list), 50)
	expect(t, "the next", list(), "RequestLimitExceeded")
	expect(t, "terminations", admitted(func() string { return a.terminate(ids...) }), 100)
	a.clock.Step(time.Second)
	expect(t, "listings a second later", admitted(list), 10)

	big, codes := a.launch(a.fleet(template, 1001, "m5.large/private-a1"))
	expect(t, "instances at once", []any{len(big), codes}, []any{1000, []string{"RequestLimitExceeded"}})
	a.clock.Step(time.Minute)
	expect(t, "fleets at once", admitted(func() string {
		_, codes := a.launch(a.fleet(template, 1, "m5.large/private-a1"))
		return lo.FirstOrEmpty(codes)
	}), 5)
}

func TestASeedRepeatsARun(t *testing.T) {
	run := func(seed uint64) []string {
		a := newAccount(t, func(o *awssim.Options) { o.Seed = seed })
		a.launch(a.fleet(a.template("web"), 20, "m5.large/private-a1", "m5.large/private-b1"))
		a.clock.Step(time.Minute)
		return append(idsOf(a.describe(&ec2.DescribeInstancesInput{})), a.drainQueue()...)
	}
	expect(t, "same seed", run(1), run(1))
	expect(t, "another seed", slices.Equal(run(1), run(2)), false)
}
