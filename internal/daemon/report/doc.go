// Package report writes a team's page from the evidence of its runs, which may
// be of several hosts: problems first, then a timeline, then each agent.
package report
