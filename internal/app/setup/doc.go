// Package setup is belay setup. Survey finds what the user's own tools need, as a Proposal. Prepare works out what
// of that is new to the user's default policy, and Change.Write adds it there.
//
// belay knows no registry's host. Each comes from the tool, its settings, its cache or the registry's own answer.
package setup
