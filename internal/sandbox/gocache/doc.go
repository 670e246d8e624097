// Package gocache gives the go command the use of the operator's caches where they can only be read. Serve does
// that for the build cache, and LinkModules for the module cache.
package gocache
