package api

import "encoding/json"

// A MemoryRequest is an operation on its way. Keepers pass it on unread, so that an old one can carry a new operation.
type MemoryRequest struct {
	Op     string          `json:"op"`
	Params json.RawMessage `json:"params"`
}
