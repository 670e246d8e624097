// Package transfer carries files over a JSON-RPC connection, in chunks, so that other calls go on meanwhile.
//
// A client calls [Upload], and names the file in a later call. A call that answers with a file is followed by
// [Download]. The server keeps a [Spool] for each connection.
package transfer
