// Package httplimit bounds the memory that the clients of an HTTP server can
// take with requests that they never finish. All of belay's HTTP servers use it.
package httplimit
