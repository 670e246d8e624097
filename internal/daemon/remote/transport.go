package remote

// A Transport runs a command on another host, and joins that command's standard streams to a local process.
// [Host] does it with ssh.
type Transport interface {
	// String names the host in messages.
	String() string
	// Argv returns the local command line that runs a line of shell on the host. Its first word is a program's path.
	Argv(shellLine string) ([]string, error)
	// Interactive reports whether a login may ask a person questions. If it may not, it has a time limit.
	Interactive() bool
	// IsOwnFailure reports whether an exit code comes from the local program, and not from the command on the host.
	IsOwnFailure(exitCode int) bool
	// ByHand returns what a person types before a command to run it on the host, such as "ssh web".
	// If binaryInput is set, the command's standard input must arrive unchanged.
	ByHand(binaryInput bool) string
}
