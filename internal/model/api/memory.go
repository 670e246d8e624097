package api

import "encoding/json"

// A MemoryRequest is one operation on the memory. Keepers pass it on unread, so that an old keeper can
// carry a new operation.
type MemoryRequest struct {
	Op     string          `json:"op"`
	Params json.RawMessage `json:"params"`
}
