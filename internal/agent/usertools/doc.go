// Package usertools reads the settings of the operator's package tools, such as npm and cargo, and finds their
// caches. It takes every secret out of the settings, so that an agent can have the rest.
//
// It runs at each launch, so it only reads files and variables. belay setup is what runs the tools.
package usertools
