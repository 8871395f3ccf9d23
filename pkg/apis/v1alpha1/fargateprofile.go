package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FargateProfile is the EKS Fargate profile of the same name. It needs the feature gate FargateProfiles.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=fleetwright
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Namespace",type=string,JSONPath=`.spec.selectors[0].namespace`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63 && !self.metadata.name.contains('.')",message="metadata.name names the profile, so it may have at most 63 characters and no dot"
type FargateProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FargateProfileSpec `json:"spec"`
	// +optional
	Status FargateProfileStatus `json:"status,omitzero"`
}

// FargateProfileList is a list of FargateProfiles.
// +kubebuilder:object:root=true
type FargateProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FargateProfile `json:"items"`
}

// FargateProfileSpec says which pods run on Fargate. Only its tags may change.
// +kubebuilder:validation:XValidation:rule="has(self.selectors) == has(oldSelf.selectors) && (!has(self.selectors) || self.selectors == oldSelf.selectors)",message="is immutable",fieldPath=".selectors"
// +kubebuilder:validation:XValidation:rule="has(self.subnetSelectorTerms) == has(oldSelf.subnetSelectorTerms) && (!has(self.subnetSelectorTerms) || self.subnetSelectorTerms == oldSelf.subnetSelectorTerms)",message="is immutable",fieldPath=".subnetSelectorTerms"
// +kubebuilder:validation:XValidation:rule="has(self.role) == has(oldSelf.role) && (!has(self.role) || self.role == oldSelf.role)",message="is immutable",fieldPath=".role"
type FargateProfileSpec struct {
	// Selectors pick pods as they are created. Any one of them may match.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=5
	Selectors []FargateSelector `json:"selectors"`
	// SubnetSelectorTerms pick subnets, which must be private. The default is the cluster's private subnets.
	// +kubebuilder:validation:MaxItems=30
	SubnetSelectorTerms []SelectorTerm `json:"subnetSelectorTerms,omitempty"`
	// Role is the pod execution role. Without it, one is made, which needs the feature gate ManageIAMRoles.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-zA-Z0-9_+=,.@-]+$')",message="must be a role's name, without its path or ARN"
	Role string `json:"role,omitempty"`
	// Tags go on the profile.
	// +kubebuilder:validation:MaxProperties=40
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) > 0 && size(k) <= 127 && size(self[k]) <= 256)",message="a key has 1 to 127 characters, and a value at most 256"
	// +kubebuilder:validation:XValidation:rule="self.all(k, !k.startsWith('aws:') && !k.startsWith('fleetwright.sh/'))",message="the keys aws:* and fleetwright.sh/* are reserved"
	Tags map[string]string `json:"tags,omitempty"`
}

// FargateSelector picks pods. In it, * stands for any text and ? for any one character.
type FargateSelector struct {
	// Namespace is the pods' namespace.
	// +kubebuilder:validation:Pattern=`^[a-z0-9*?-]{1,63}$`
	Namespace string `json:"namespace"`
	// Labels must all be on the pod.
	// +kubebuilder:validation:MaxProperties=5
	// +kubebuilder:validation:XValidation:rule="self.all(k, size(k) > 0 && size(k) <= 127 && size(self[k]) <= 63)",message="a key has 1 to 127 characters, and a value at most 63"
	Labels map[string]string `json:"labels,omitempty"`
}

// FargateProfileStatus shows the profile.
type FargateProfileStatus struct {
	// Conditions include Ready, whose reason and message say what is waited for.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// State is EKS's status of the profile, such as ACTIVE.
	State string `json:"state,omitempty"`
	// ARN is the profile's ARN.
	ARN string `json:"arn,omitempty"`
	// RoleARN is the pod execution role.
	RoleARN string `json:"roleARN,omitempty"`
	// Subnets are the ids of the subnets that its pods run in.
	Subnets []string `json:"subnets,omitempty"`
	// TagKeys are the tags that were set from the spec. No other tag is ever removed.
	TagKeys []string `json:"tagKeys,omitempty"`
	// Attempt records the request to create the profile, until that has succeeded.
	Attempt *Attempt `json:"attempt,omitempty"`
}

// Owner returns the profile's value of TagOwner.
func (p *FargateProfile) Owner() string { return "FargateProfile/" + p.Name }
