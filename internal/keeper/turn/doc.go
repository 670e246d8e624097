// Package turn decides when an agent's turns start and end, and records them.
//
// A [Tracker] is told of prompts, hooks, states and output. Other parts of the keeper act before and after each turn
// as a [Step]. A turn is closed, and those who wait for it return, only when all the steps after it are over.
package turn
