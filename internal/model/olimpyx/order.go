package olimpyx

import "time"

// CommitLag is how long after a later event an earlier one is still looked for. A real server gives an event
// its cursor at the insert and shows it at the commit, so events can appear out of order. The protocol sets no
// bound. This one is four times as long as the reference client waits for a write.
const CommitLag = 2 * time.Minute
