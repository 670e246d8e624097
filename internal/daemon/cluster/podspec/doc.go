// Package podspec describes belay's pods, and puts what Kubernetes says of them into words.
//
// [Agent] builds an agent's pod and [Controller] the controller's, from the installation's [Config]. A [Template] adds
// placement, resources and volumes. It has no field that could undo a guarantee, and [ParseTemplate] refuses every
// other. [Trouble] and [Ended] read a pod's status. Nothing here calls the API.
package podspec
