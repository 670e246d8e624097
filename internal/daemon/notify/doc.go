// Package notify says which agents need a person, and tells the operator's
// command or webhook. An alert only ever travels as JSON, on standard input or
// as the body of a request. [Subscribe] raises the alerts of a supervisor's runs.
package notify
