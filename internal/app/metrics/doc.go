// Package metrics writes the agents' status in Prometheus's text format.
package metrics
