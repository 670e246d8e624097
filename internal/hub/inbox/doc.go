// Package inbox delivers a hub's events to an agent.
//
// [Inbox.Watch] polls the hub, which is also how a stop is noticed. Each event then
// reaches the agent in one of two ways, never both: as the result of [Inbox.Listen],
// or as a prompt that [Inbox.Wake] types.
//
// The hub is the queue. This package stores only cursors, and moves them only past
// events that the agent has received or been told about. So a crash can repeat the last
// events but loses none. A prompt that a running agent may have read is never typed again.
package inbox
