// Package hubcmd has the commands that serve a hub, use one as an owner or an agent, and take leases.
package hubcmd
