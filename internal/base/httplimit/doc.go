// Package httplimit bounds the memory that the clients of an HTTP server can
// take with requests that they never finish. Every HTTP server of belay's uses it.
package httplimit
