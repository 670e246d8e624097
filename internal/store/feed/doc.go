// Package feed reads the traces of many runs as one stream of events, in the
// order of their times, and puts each event and state into words.
package feed
