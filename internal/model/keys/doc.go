// Package keys turns the name of a key, such as Enter or C-c, into the bytes that a terminal sends for it.
package keys
