package aws

import (
	"context"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"golang.org/x/sync/errgroup"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/catalog"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/calls"
	"github.com/fleetwright/fleetwright/pkg/cloud/aws/internal/launchtemplate"
)

// Prepare implements cloud.Provider. Once its templates exist it makes no call to AWS.
func (p *Provider) Prepare(ctx context.Context, wanted cloud.LaunchRequest) (*v1alpha1.FleetRequest, error) {
	tagSpotRequests := wanted.Spec.CapacityType == v1alpha1.Spot && p.mayTagSpotRequests()
	request, err := p.fleetRequest(ctx, wanted, tagSpotRequests)
	if err != nil {
		p.addresses.recordLaunched(wanted.BatchID, nil)
		return nil, err
	}
	p.batches.open(wanted.BatchID, p.clock.Now(), tagSpotRequests)
	return request, nil
}

func (p *Provider) fleetRequest(ctx context.Context, wanted cloud.LaunchRequest, tagSpotRequests bool) (*v1alpha1.FleetRequest, error) {
	cluster, err := p.clusterInfo(ctx, anyAge)
	if err != nil {
		return nil, err
	}
	groups := p.groupOverrides(wanted)
	if len(groups) == 0 {
		return nil, cloud.ErrNoOfferings
	}
	settings := wanted.Provisioner.Spec.Provider
	request := &v1alpha1.FleetRequest{
		CapacityType: wanted.Spec.CapacityType,
		Context:      settings.Context,
		Templates:    make([]v1alpha1.FleetTemplate, len(groups)),
		Tags:         p.provisionerTags(wanted.Provisioner.Name, settings.Tags),
	}
	request.ReservationType = wanted.Provisioner.Status.Reservation(wanted.Spec.CapacityReservation).Type
	if wanted.Spec.CapacityType == v1alpha1.Spot {
		request.Prioritized = prioritizeByRisk(wanted, groups)
		request.AllocationStrategy = settings.AllocationStrategy.Spot
	} else {
		request.AllocationStrategy = settings.AllocationStrategy.OnDemand
	}
	var making errgroup.Group
	for i, group := range groups {
		making.Go(func() (err error) {
			request.Templates[i], err = p.fleetTemplate(ctx, cluster, wanted, group, tagSpotRequests)
			return err
		})
	}
	return request, making.Wait()
}

func (p *Provider) fleetTemplate(
	ctx context.Context, cluster clusterInfo, wanted cloud.LaunchRequest, group *templateGroup, tagSpotRequests bool,
) (v1alpha1.FleetTemplate, error) {
	settings := wanted.Provisioner.Spec.Provider
	spec := launchtemplate.For(catalog.WithDiskSize(settings, wanted.Spec.DiskSize), wanted.Provisioner.Status.Resolved, group.image)
	spec.Tags = p.provisionerTags(wanted.Provisioner.Name, settings.Tags)
	spec.Tagged = []types.ResourceType{types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface}
	if tagSpotRequests { // A fleet cannot tag them, and a template that does fails an on-demand launch.
		spec.Tagged = append(spec.Tagged, types.ResourceTypeSpotInstancesRequest)
	}
	spec.Reservation = wanted.Spec.CapacityReservation
	spec.Dedicated = v1alpha1.TenancyOf(wanted.Spec.Labels) == v1alpha1.TenancyDedicated
	spec.ReservationType = wanted.Provisioner.Status.Reservation(spec.Reservation).Type
	spec.Interfaces = catalog.InterfacesOf(group.example, catalog.Setup{Provider: settings, EFA: wanted.Spec.EFA})
	if wanted.Provisioner.Status.PlacementGroup.Is(v1alpha1.PlacementPartition) {
		number, _ := strconv.ParseInt(wanted.Spec.Labels[v1alpha1.LabelPartition], 10, 32) // Without the label, EC2 chooses.
		spec.Partition = int32(number)
	}
	// Where the planner hands out reserved slots, an ordinary launch must not take one behind its back.
	spec.AvoidReservations = wanted.Spec.CapacityType == v1alpha1.OnDemand && len(settings.CapacityReservationSelectorTerms) > 0
	var err error
	if spec.UserData, err = machineUserData(cluster, settings, wanted.Spec, group.example); err != nil {
		return v1alpha1.FleetTemplate{}, cloud.NewConfigError("spec.provider.userData", "%v", err)
	}
	id, err := p.templates.Ensure(ctx, spec)
	code := calls.Code(err)
	if calls.Refused(err) && !strings.Contains(code, "AlreadyExists") && classOf(code, calls.Message(err)).kind != cloud.Transient {
		err = cloud.NewConfigError("", "EC2 refused the launch template: %s: %s", code, calls.Message(err))
	}
	return v1alpha1.FleetTemplate{
		ID: id, Version: launchtemplate.Version, ImageID: spec.ImageID, SecurityGroups: spec.SecurityGroups, Overrides: group.overrides,
	}, err
}
