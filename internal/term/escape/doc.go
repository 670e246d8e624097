// Package escape reads the bytes that pass through a terminal, without emulating one. [Lexer] splits them into text and
// escape sequences. [Output] follows what an agent reports about itself, and [Input] what a person has left typed.
package escape
