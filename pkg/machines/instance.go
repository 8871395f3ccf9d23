package machines

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetwright/fleetwright/pkg/apis/v1alpha1"
	"github.com/fleetwright/fleetwright/pkg/cloud"
	"github.com/fleetwright/fleetwright/pkg/cluster"
)

// JoinBatch records the launch batch that a Machine is a member of.
func JoinBatch(machine *v1alpha1.Machine, batch v1alpha1.Batch, reason string, now time.Time) {
	machine.Status.Batch = &batch
	SetCondition(machine, v1alpha1.ConditionLaunched, metav1.ConditionUnknown, reason, "", now)
}

// LeaveBatch records that a Machine's batch gave it no instance. The status is that of its condition Launched.
func LeaveBatch(machine *v1alpha1.Machine, status metav1.ConditionStatus, reason, message string, now time.Time) {
	machine.Status.Batch = nil
	SetCondition(machine, v1alpha1.ConditionLaunched, status, reason, message, now)
}

// SetInstance records a Machine's instance and its price, and sets the condition Launched.
func SetInstance(machine *v1alpha1.Machine, snapshot *cluster.Snapshot, instance cloud.Instance, reason string, at time.Time) {
	status := &machine.Status
	if status.Batch != nil {
		status.Batch.Request = nil // It will not be sent again.
	}
	status.InstanceID = instance.ID
	status.ProviderID = instance.ProviderID()
	status.InstanceType = instance.Type
	status.CapacityType = instance.CapacityType
	status.Zone = instance.Zone
	status.SubnetID = instance.SubnetID
	status.ImageID = instance.ImageID
	status.SecurityGroups = instance.SecurityGroups
	SetPrice(machine, snapshot)
	SetCondition(machine, v1alpha1.ConditionLaunched, metav1.ConditionTrue, reason, "", at)
}

// AnnotateInstance copies the instance's id to an annotation, which survives a backup that drops the status.
func AnnotateInstance(machine *v1alpha1.Machine) {
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1alpha1.AnnotationInstanceID, machine.Status.InstanceID)
}

// AnnotateRemoval records why a Machine is about to be deleted.
func AnnotateRemoval(machine *v1alpha1.Machine, reason, message string) {
	metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1alpha1.AnnotationRemoval, reason+": "+message)
}

// SetRegistered records the name of a Machine's Node.
func SetRegistered(machine *v1alpha1.Machine, node, reason string, now time.Time) {
	machine.Status.NodeName = node
	SetCondition(machine, v1alpha1.ConditionRegistered, metav1.ConditionTrue, reason, "", now)
}

// SetRetirement records that a Machine's instance has to go, and by when.
func SetRetirement(machine *v1alpha1.Machine, retirement v1alpha1.Retirement) {
	machine.Status.Retirement = &retirement
}

// SetPrice records the result of Price.
func SetPrice(machine *v1alpha1.Machine, snapshot *cluster.Snapshot) {
	machine.Status.PricePerHour = Price(snapshot, machine)
}

// Price returns the price of what was launched, after the Provisioner's adjustments. It falls back on the list
// price when the Provisioner no longer offers that, and for a pool.
func Price(snapshot *cluster.Snapshot, machine *v1alpha1.Machine) v1alpha1.Price {
	status := &machine.Status
	source := snapshot.NodeSource(machine.Spec.Provisioner)
	if source != nil && source.IsWindows() == v1alpha1.IsWindows(machine.Spec.Labels) {
		if o := source.Find(status.InstanceType, status.Zone, status.CapacityType, v1alpha1.TenancyOf(machine.Spec.Labels)); o != nil {
			return v1alpha1.PriceOf(o.Price)
		}
	}
	listed := snapshot.Catalog.TypeOn(status.InstanceType, machine.Spec.Labels)
	if listed == nil {
		return ""
	}
	return v1alpha1.PriceOf(cmp.Or(cluster.ListPrice(listed, status.Zone, status.CapacityType), listed.OnDemand))
}
