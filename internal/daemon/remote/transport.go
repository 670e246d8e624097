package remote

// A Transport runs a command on another host, and joins that command's standard streams to a local process.
// [Host] does it with ssh, and [Cluster] with kubectl.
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

// For returns the Transport that a host's name calls for. If batch is set, its login asks no questions.
// A name that [Check] refuses gives a Transport that fails with that error.
func For(name string, batch bool) Transport {
	c, err := ParseCluster(name)
	if err != nil {
		return Host{Name: name, Batch: batch}
	}
	c.Batch = batch
	return c
}
