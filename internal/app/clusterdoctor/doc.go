// Package clusterdoctor is belay doctor for a cluster. It works in three places, each of which starts the next:
//
//   - [Check], on the operator's machine, tests kubectl, the operator's rights and the controller's pod.
//   - [ServeController], in that pod, tests the controller's rights, and starts a pod like an agent's with them.
//   - [ServeTrial], in that trial pod, tests the image, the sandbox and the network.
package clusterdoctor
