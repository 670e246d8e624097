package api

import "github.com/belay/belay/internal/base/rpc"

// MarkRead records that the operator has looked at a turn, and so at those before it.
const MarkRead rpc.Method[TurnQuery, rpc.None] = "mark_read"
