package campaign

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	groups "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim"
	"github.com/fleetwright/fleetwright/test/fixtures/account"
	"github.com/fleetwright/fleetwright/test/fixtures/testobjects"
)

// takenName is that of a MachinePool whose Auto Scaling group exists already, and is someone else's.
const takenName = "taken"

func groupOf(machinePool string) string {
	return "fleetwright-" + awssim.ClusterName + "." + machinePool
}

// addForeignObjects adds what looks like ours: another cluster's instance and launch template, an instance of this
// cluster that no batch launched, a group with a pool's name, and an empty Node.
func (w *world) addForeignObjects() {
	service := ec2.NewFromConfig(account.Config(w.sim))
	image := lo.Must(service.DescribeImages(w.ctx, &ec2.DescribeImagesInput{
		Filters: []types.Filter{{Name: new("name"), Values: []string{awssim.CustomImage + "*x86_64"}}},
	})).Images[0].ImageId
	subnet := lo.Must(service.DescribeSubnets(w.ctx, &ec2.DescribeSubnetsInput{})).Subnets[0].SubnetId
	another := []types.Tag{
		{Key: new(v1alpha1.TagCluster), Value: new("another")}, {Key: new(v1alpha1.TagProvisioner), Value: new("team1")},
		{Key: new(v1alpha1.TagBatch), Value: new("theirs")},
	}
	for _, tags := range [][]types.Tag{another, {{Key: new(v1alpha1.TagCluster), Value: new(awssim.ClusterName)}}} {
		reply := lo.Must(service.RunInstances(w.ctx, &ec2.RunInstancesInput{
			ImageId: image, SubnetId: subnet, InstanceType: "m5.large", MinCount: new(int32(1)), MaxCount: new(int32(1)),
			MetadataOptions:   &types.InstanceMetadataOptionsRequest{InstanceMetadataTags: types.InstanceMetadataTagsStateDisabled},
			TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeInstance, Tags: tags}},
		}))
		w.audit.foreign[*reply.Instances[0].InstanceId] = true
	}
	template := lo.Must(service.CreateLaunchTemplate(w.ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: new("theirs"), LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: image, InstanceType: "m5.large"},
		TagSpecifications: []types.TagSpecification{{ResourceType: types.ResourceTypeLaunchTemplate, Tags: another}},
	})).LaunchTemplate.LaunchTemplateId
	lo.Must(autoscaling.NewFromConfig(account.Config(w.sim)).CreateAutoScalingGroup(w.ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: new(groupOf(takenName)), MinSize: new(int32(0)), MaxSize: new(int32(1)), VPCZoneIdentifier: subnet,
		LaunchTemplate: &groups.LaunchTemplateSpecification{LaunchTemplateId: template},
	}))
	w.audit.foreign[*template], w.audit.foreign[groupOf(takenName)], w.audit.foreign["static"] = true, true, true
	w.store.Save(testobjects.Node("static", "m5.large", testobjects.ZoneA).Taint("reserved", "").Node)
}

// checkCall is called for each call that changes anything in AWS.
func (w *world) checkCall(call awssim.Request) {
	w.count(othersUntouched)
	for name := range w.audit.foreign {
		if strings.Contains(call.Body, name) {
			w.fail(othersUntouched, "%s was called for %s", call.Action, name)
		}
	}
}
