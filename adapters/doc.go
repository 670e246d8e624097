// Package adapters is the contract between belay and whatever hosts a pane.
//
// Start with [Adapter]. Each subfolder implements it for one substrate, and
// adaptertest is the suite that all of them pass. An adapter does terminal
// work only: it knows nothing of hubs, policies or agents.
package adapters
