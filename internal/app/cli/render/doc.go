// Package render prints what several commands share: JSON, tables, events and the state of a run.
// Data goes to standard output, and messages for a person go to standard error.
package render
