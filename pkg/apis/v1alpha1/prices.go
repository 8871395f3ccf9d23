package v1alpha1

// ConditionBuiltInPrices is on Provisioners and pools only while on-demand prices do not come from the Pricing API.
// Its message says what they are, and why.
const ConditionBuiltInPrices = "BuiltInPrices"
