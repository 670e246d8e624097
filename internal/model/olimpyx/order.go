package olimpyx

import "time"

// CommitLag is how long belay keeps looking for an event that appears after a later one. A real server assigns
// an event's cursor at the insert but shows the event only at the commit, so events can appear out of order.
// The protocol sets no bound. This one is four times as long as the reference client waits for a write.
const CommitLag = 2 * time.Minute
