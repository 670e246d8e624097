// Package knowledgecmd has the commands for what agents know: memory, search and handoffs.
package knowledgecmd
