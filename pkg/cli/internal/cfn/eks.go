package cfn

// Cluster is an AWS::EKS::Cluster.
type Cluster struct {
	Name               string
	Version            string `json:",omitempty"`
	RoleArn            Text
	ResourcesVpcConfig ClusterNetwork
	AccessConfig       ClusterAccess
}

// ClusterNetwork says where a control plane is, and who can reach it.
type ClusterNetwork struct {
	Subnets                                     []Text `json:"SubnetIds"`
	EndpointPrivateAccess, EndpointPublicAccess bool
	PublicAccessCidrs                           []string
}

// ClusterAccess says how a control plane knows its users.
type ClusterAccess struct {
	AuthenticationMode                      string
	BootstrapClusterCreatorAdminPermissions bool
}

// Addon is an AWS::EKS::Addon.
type Addon struct {
	ClusterName                 Text
	AddonName, ResolveConflicts string
	PodIdentityAssociations     []AddonIdentity `json:",omitempty"`
}

// AddonIdentity gives one of an add-on's service accounts a role.
type AddonIdentity struct {
	ServiceAccount string
	RoleArn        Text
}

// NodeGroup is an AWS::EKS::Nodegroup.
type NodeGroup struct {
	ClusterName, NodeRole Text
	AmiType               string
	Version               string `json:",omitempty"`
	InstanceTypes         []string
	Subnets               []Text
	ScalingConfig         Scaling
	Labels                map[string]string
}

// Scaling is a NodeGroup's size.
type Scaling struct{ MinSize, DesiredSize, MaxSize int }

// AccessEntry is an AWS::EKS::AccessEntry.
type AccessEntry struct {
	ClusterName, PrincipalArn Text
	Type                      string
}

// PodIdentity is an AWS::EKS::PodIdentityAssociation.
type PodIdentity struct {
	ClusterName, RoleArn      Text
	Namespace, ServiceAccount string
}

func (Cluster) resourceType() string     { return "AWS::EKS::Cluster" }
func (Addon) resourceType() string       { return "AWS::EKS::Addon" }
func (NodeGroup) resourceType() string   { return "AWS::EKS::Nodegroup" }
func (AccessEntry) resourceType() string { return "AWS::EKS::AccessEntry" }
func (PodIdentity) resourceType() string { return "AWS::EKS::PodIdentityAssociation" }
