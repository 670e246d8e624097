package spec

// SentVariable is set for a command that came from another host. It names the variables whose values came with the
// command, with spaces between them.
const SentVariable = "BELAY_SENT_VARIABLES"
