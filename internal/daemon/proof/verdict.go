package proof

// maxReason is the length of the longest reason for a verdict, in bytes.
const maxReason = 2000
