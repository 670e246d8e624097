// Package spec describes an agent: the [Request] that an operator makes, the [Resolved] launch settings that
// are stored for each run, and the [Grants] in them. Package resolve turns a Request into a Resolved.
package spec
