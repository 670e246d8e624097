// Package urlpath matches the path of an HTTP request against a pattern, and refuses any path that two servers
// could read differently.
//
// A pattern covers a path and all that lies below it. A "*" in it stands for any part of one segment. A final "/"
// or "/**" changes nothing.
package urlpath
