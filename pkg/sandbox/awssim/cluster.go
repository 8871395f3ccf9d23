package awssim

// Region returns the account's region.
func (s *Simulator) Region() string { return string(s.world.Region) }

// VPC returns the id of the cluster's VPC.
func (s *Simulator) VPC() string { return s.vpc }

// ReportBoot says that an instance's node has become Ready, or that it never will, as with bad user data.
func (s *Simulator) ReportBoot(instanceID string, joined bool) {
	defer s.lock()()
	if i := s.ec2.Instance(instanceID); i != nil {
		i.Joined, i.NeverRegisters = joined, !joined
	}
}

// ReportDrained says that the node of a Draining instance has no pod left to evict.
func (s *Simulator) ReportDrained(instanceID string) {
	defer s.lock()()
	if i := s.ec2.Instance(instanceID); i != nil {
		i.Drained = true
	}
}

// FargateProfileFor names the active Fargate profile that selects a pod, if one does.
func (s *Simulator) FargateProfileFor(namespace string, labels map[string]string) (string, bool) {
	defer s.lock()()
	return s.cluster.FargateProfileFor(namespace, labels)
}

// FargateProfiles names the active Fargate profiles. The pods of any other are to be deleted.
func (s *Simulator) FargateProfiles() []string {
	defer s.lock()()
	return s.cluster.FargateProfiles()
}
