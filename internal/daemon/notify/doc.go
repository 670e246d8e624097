// Package notify says which agents need a person, and tells the operator's
// command or webhook. An alert only ever travels as JSON, on standard input or
// as a request's body.
package notify
