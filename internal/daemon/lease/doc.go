// Package lease gives agents leases on named resources.
//
// A lease names its holder's run, and counts only while that run is live. So
// nothing has to be done, or can be missed, when a run ends. Leases are
// advisory: they keep no agent from the resource itself.
package lease
