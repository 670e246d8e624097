// Package manifests writes the YAML that installs belay in one Kubernetes namespace.
//
// [Render] fills in manifests.yaml, with the controller's pod from podspec. [ControllerRights] is the one list of what
// the controller may do, from which the Role is written and against which belay doctor checks.
package manifests
