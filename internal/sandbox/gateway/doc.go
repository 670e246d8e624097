// Package gateway keeps model keys outside the sandbox. The agent gets placeholders, and base URLs that lead to
// its proxy port. The gateway puts the real key in, streams the reply back and counts its tokens. It passes on
// only those calls of the Anthropic, OpenAI, Gemini, OpenRouter and Bedrock APIs that it can count or that are free.
//
// routes.go lists those calls, and formats.go has each API's way to report tokens. budget.go decides when a
// call may start.
package gateway
