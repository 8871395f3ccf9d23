AWSTemplateFormatVersion: "2010-09-09"
Description: What the nodes of an existing cluster need
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: workers
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      ManagedPolicyArns:
        - {"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy"}
        - {Ref: Policy}
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Statement:
          - {Effect: Allow, Action: "ec2:DescribeSubnets", Resource: "*"}
          - {Effect: Allow, Action: "sqs:*", Resource: {"Fn::GetAtt": [Notices, Arn]}}
  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties: {Roles: [{Ref: Role}]}
  Entry:
    Type: AWS::EKS::AccessEntry
    Properties:
      ClusterName: sandbox
      PrincipalArn: {"Fn::GetAtt": [Role, Arn]}
      Type: EC2_LINUX
  Notices:
    Type: AWS::SQS::Queue
    Properties: {QueueName: notices, MessageRetentionPeriod: 300}
  NoticesPolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Notices}]
      PolicyDocument:
        Statement:
          - {Effect: Allow, Principal: {Service: events.amazonaws.com}, Action: "sqs:SendMessage", Resource: {"Fn::GetAtt": [Notices, Arn]}}
  Rule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern: {source: [aws.ec2], detail: {state: [stopping]}}
      Targets: [{Id: queue, Arn: {"Fn::GetAtt": [Notices, Arn]}}]
Outputs:
  Profile: {Value: {Ref: Profile}}
  Summary: {Value: {"Fn::Sub": "${Role} in ${AWS::Region}"}}
