// Package reported reads an agent CLI's own figures for its tokens, from the transcripts in its home.
//
// They are for runs whose calls the gateway cannot count, as under a subscription. The agent can write these files,
// so every read is bounded and follows no link, and no budget rests on what they say.
package reported
