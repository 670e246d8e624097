// Package escape reads the bytes that pass through a terminal, without
// emulating one: [Output] for what an agent says of itself, [Input] for what a
// person has left typed, and [Key] to spell a key.
package escape
