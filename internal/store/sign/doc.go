// Package sign holds Ed25519 keys, and signs JSON objects with them.
//
// A signed object ends with the members public_key and signature. The signature
// is over its compact text without that last member, so spaces and line endings
// may change, and nothing else.
package sign
