// Package herdr hosts panes in the user's own herdr server, through its socket
// API. It never starts or stops that server.
//
// herdr brings a pane back as a shell after a restart, under the same id. So a
// pane is the one that was opened only while it hosts the process that was
// launched, and every call checks that first. A pane that the user has moved is
// found again by that process.
package herdr
