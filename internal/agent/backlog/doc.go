// Package backlog turns a list of work, in Markdown or TOML, into entries for the queue, and makes up their names.
package backlog
