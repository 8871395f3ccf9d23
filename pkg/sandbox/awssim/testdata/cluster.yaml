Resources:
  VPC:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.1.0.0/16}
  First:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: {Ref: VPC}
      AvailabilityZone: {"Fn::Select": [0, {"Fn::GetAZs": ""}]}
      CidrBlock: 10.1.0.0/20
  Second:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: {Ref: VPC}
      AvailabilityZone: {"Fn::Select": [1, {"Fn::GetAZs": ""}]}
      CidrBlock: 10.1.16.0/20
  Address:
    Type: AWS::EC2::EIP
  Gateway:
    Type: AWS::EC2::NatGateway
    Properties: {SubnetId: {Ref: Second}, AllocationId: {"Fn::GetAtt": [Address, AllocationId]}}
  ClusterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Principal: {Service: eks.amazonaws.com}, Action: "sts:AssumeRole"}]
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Name: prod
      RoleArn: {"Fn::GetAtt": [ClusterRole, Arn]}
      AccessConfig: {AuthenticationMode: API}
      ResourcesVpcConfig: {SubnetIds: [{Ref: First}, {Ref: Second}]}
  Nodes:
    Type: AWS::EKS::Nodegroup
    DependsOn: Gateway
    Properties:
      ClusterName: {Ref: Cluster}
      NodeRole: {"Fn::Sub": "arn:aws:iam::${AWS::AccountId}:role/sandbox-node"}
      Subnets: [{Ref: First}, {Ref: Second}]
      DiskSize: 40
      ScalingConfig: {MinSize: 2, DesiredSize: 2, MaxSize: 3}
Outputs:
  Endpoint: {Value: {"Fn::GetAtt": [Cluster, Endpoint]}}
