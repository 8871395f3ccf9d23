package cfn

// Policy is an IAM policy document.
type Policy struct {
	Version   string
	Statement []Statement
}

// PolicyOf returns a document with these statements.
func PolicyOf(statements ...Statement) Policy { return Policy{"2012-10-17", statements} }

// Effect is what a statement does.
type Effect string

// The effects.
const (
	Allow Effect = "Allow"
	Deny  Effect = "Deny"
)

// Statement is one rule of a Policy.
type Statement struct {
	Sid       string `json:",omitempty"`
	Effect    Effect
	Principal Principal `json:",omitzero"`
	Action    []string
	Resource  []Text    `json:",omitempty"`
	Condition Condition `json:",omitzero"`
}

// Principal is who a trust or queue policy is about.
type Principal struct {
	AWS       Text   `json:",omitempty"`
	Federated Text   `json:",omitempty"`
	Service   []Text `json:",omitempty"`
}

// Condition holds when all of its keys have one of their values.
type Condition struct {
	StringEquals         Keys `json:",omitempty"`
	StringEqualsIfExists Keys `json:",omitempty"`
	ArnLike              Keys `json:",omitempty"`
	Bool                 Keys `json:",omitempty"`
}

// Keys are condition keys, each with the values that it may have.
type Keys map[string][]Text

// Role is an AWS::IAM::Role.
type Role struct {
	RoleName                 Text `json:",omitempty"`
	Description              string
	AssumeRolePolicyDocument Policy
	ManagedPolicyArns        []Text `json:",omitempty"`
	PermissionsBoundary      Text   `json:",omitempty"`
}

// ManagedPolicy is an AWS::IAM::ManagedPolicy.
type ManagedPolicy struct {
	ManagedPolicyName Text `json:",omitempty"`
	PolicyDocument    Policy
}

// InstanceProfile is an AWS::IAM::InstanceProfile.
type InstanceProfile struct {
	InstanceProfileName Text
	Roles               []Text
}

func (Role) resourceType() string            { return "AWS::IAM::Role" }
func (ManagedPolicy) resourceType() string   { return "AWS::IAM::ManagedPolicy" }
func (InstanceProfile) resourceType() string { return "AWS::IAM::InstanceProfile" }
