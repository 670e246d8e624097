// Package agentcli is `belay participant`, which is also run as `olimpyx`.
//
// It runs inside a sandbox, and takes the commands, flags, JSON and exit codes
// of Olimpyx's own client. It only parses and prints: the keeper makes the
// calls and the checks.
package agentcli
