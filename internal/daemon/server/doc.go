// Package server is the supervisor process, which owns the agents of one state directory.
package server
