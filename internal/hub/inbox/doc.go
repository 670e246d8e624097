// Package inbox hands an agent the events that its hub has for it.
//
// [Inbox.Watch] polls, which is also how a stop is noticed. The events then go
// to the agent in one of two ways, and never both: to a call of [Inbox.Listen],
// or through [Inbox.Wake] as a prompt. The hub is the queue. All that is kept
// here are cursors, which move only past what the agent was handed or told of, so
// a crash can repeat the last events but lose none. A prompt that a living agent
// may have taken is never typed again.
package inbox
