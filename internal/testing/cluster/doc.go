// Package cluster runs a real two-node Kubernetes for tests, and holds the tests that need it.
//
// [Get] returns the cluster, and starts it if it must. A package that calls Get runs its tests through [Main]. The
// tests skip unless $BELAY_TEST_CLUSTER names the folder of the cluster's programs. scripts/test-cluster does the work,
// and can be used by hand. A cluster that was started by hand is used, and left running.
//
// The tests share the nodes, so one that causes a fault must not be parallel. Controllers' volumes are on node 1.
package cluster
