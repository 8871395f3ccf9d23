package awssim_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
)

type fargateInput = eks.CreateFargateProfileInput

func (a *account) createFargateProfile(name string, adjust ...func(*fargateInput)) string {
	in := &fargateInput{
		ClusterName: cluster, FargateProfileName: &name, PodExecutionRoleArn: roleARN(awssim.FargateRole),
		Subnets:   []string{a.privateSubnet},
		Selectors: []types.FargateProfileSelector{{Namespace: new("jobs-*"), Labels: map[string]string{"size?": "s*"}}},
	}
	for _, change := range adjust {
		change(in)
	}
	return code(a.eks.CreateFargateProfile(a.Context(), in))
}

func TestFargateProfilesTakeTurns(t *testing.T) {
	a := newAccount(t)
	remove := func(name string) string {
		return code(a.eks.DeleteFargateProfile(t.Context(), &eks.DeleteFargateProfileInput{
			ClusterName: cluster, FargateProfileName: &name,
		}))
	}
	expect(t, "two creations", []string{a.createFargateProfile("b"), a.createFargateProfile("a")}, []string{"", "ResourceInUseException"})
	a.settle()
	a.createFargateProfile("a")
	a.settle()
	for want, labels := range map[string]map[string]string{
		"a": {"size1": "small"}, "b": {"size1": "small", "eks.amazonaws.com/fargate-profile": "b"}, "": {"size1": "large"},
	} {
		got, _ := a.sim.FargateProfileFor("jobs-nightly", labels)
		expect(t, "profile", got, want)
	}

	a.inject(fault.Fault{Kind: fault.FailDelete, Count: 1})
	expect(t, "two deletions", []string{remove("a"), remove("b")}, []string{"", "ResourceInUseException"})
	a.settle()
	failed := must(a.eks.DescribeFargateProfile(t.Context(), &eks.DescribeFargateProfileInput{
		ClusterName: cluster, FargateProfileName: new("a"),
	})).FargateProfile
	expect(t, "failed deletion", []any{string(failed.Status), len(failed.Subnets)}, []any{"DELETE_FAILED", 1})
	remove("a")
	a.settle()
	expect(t, "left", []any{a.sim.FargateProfiles(), remove("a")}, []any{[]string{"b"}, "ResourceNotFoundException"})
}

func TestFargateProfilesThatAreRefused(t *testing.T) {
	a := newAccount(t)
	for name, adjust := range map[string]func(*fargateInput){
		"public subnet": func(in *fargateInput) { in.Subnets = []string{*a.subnet("public-a").SubnetId} },
		"no selector":   func(in *fargateInput) { in.Selectors = nil },
		"no namespace":  func(in *fargateInput) { in.Selectors[0].Namespace = nil },
		"a node's role": func(in *fargateInput) { in.PodExecutionRoleArn = roleARN(awssim.NodeRole) },
	} {
		expect(t, name, a.createFargateProfile("jobs", adjust), "InvalidParameterException")
	}
}
