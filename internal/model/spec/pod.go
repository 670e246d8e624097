package spec

// A Pod says how to start an agent in a pod of a cluster. Its paths and programs are only known there, so the pod
// resolves the Request itself. The settings that hold a Pod have only what the controller must know beforehand.
type Pod struct {
	// Request names variables, and holds none of their values.
	Request Request `json:"request"`
	// Launch is the name under which the operator's machine has its own record of the request.
	Launch string `json:"launch,omitempty"`
	// Project names the controller's repository that the agent's clone comes from. It is empty if there is no clone.
	Project string `json:"project,omitempty"`
	// Keys names the Kubernetes Secret that has the values of the agent's variables, if there are any.
	Keys string `json:"keys,omitempty"`
	// GitName and GitEmail are the author of the agent's commits.
	GitName  string `json:"git_name,omitempty"`
	GitEmail string `json:"git_email,omitempty"`
	// Template is the text of the agent's own pod template, if it has one.
	Template string `json:"template,omitempty"`
	// Prices are the operator's own, as they were at the launch.
	Prices map[string]Rates `json:"prices,omitempty"`
	// LeftOut is what stays on the operator's machine.
	LeftOut []LeftOut `json:"left_out,omitempty"`
	// Tether stands for a command that neither the run nor its restarts may outlive by more than a lease.
	Tether string `json:"tether,omitempty"`
}
