package paneproto

import (
	"encoding/json"
	"errors"
)

// MaxRequest is the longest request line.
const MaxRequest = 4 << 20

// Request is the one request of a connection.
type Request struct {
	JSONRPC string `json:"jsonrpc"`
	ID      uint64 `json:"id"`
	Method  string `json:"method"`
	Params  Params `json:"params"`
}

// Reply is not JSON-RPC 2.0: the request's id comes back as Seq, and an
// error's code is a string.
type Reply[R any] struct {
	JSONRPC   string `json:"jsonrpc"`
	OK        bool   `json:"ok"`
	Result    R      `json:"result,omitempty"`
	Error     *Error `json:"error,omitempty"`
	RequestID string `json:"request_id"`
	Seq       uint64 `json:"seq"`
}

// Code names a kind of error.
type Code string

// The protocol's error codes. The last three are extensions.
const (
	SessionMismatch    Code = "error.SessionMismatch"
	UnsupportedMethod  Code = "error.UnsupportedMethod"
	MissingPane        Code = "error.MissingPane"
	PaneNotActive      Code = "error.PaneNotActive"
	InvalidPaneCommand Code = "error.InvalidPaneCommand"
	PaneSpawnFailed    Code = "error.PaneSpawnFailed"
	InvalidCommand     Code = "error.InvalidCommand"
	WaitIdleTimeout    Code = "error.WaitIdleTimeout"
	WaitIdleUnknown    Code = "error.WaitIdleUnknown"
	MissingRecording   Code = "error.MissingRecording"
	RecordingNotFound  Code = "error.RecordingNotFound"
	RecordingDiskFull  Code = "error.RecordingDiskFull"
	MissingTap         Code = "error.MissingTap"
	TapNotFound        Code = "error.TapNotFound"
	InvalidSessionName Code = "error.InvalidSessionName"
	InvalidDimensions  Code = "error.InvalidPaneDimensions"

	InvalidRequest Code = "error.InvalidRequest"
	SessionExists  Code = "error.SessionExists"
	InputFull      Code = "error.InputFull"
)

// Error is a refusal by the server.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Detail is a string, or from agent.wait_idle a [WaitDetail].
	Detail    json.RawMessage `json:"detail"`
	Retryable bool            `json:"retryable"`
}

// Refuse makes the Error that the protocol gives for a code.
func Refuse[D string | WaitDetail](code Code, detail D) *Error {
	e := &Error{Code: code, Message: "invalid control request", Retryable: code == WaitIdleTimeout || code == InputFull}
	e.Detail, _ = json.Marshal(detail)
	switch code {
	case WaitIdleTimeout, WaitIdleUnknown:
		e.Message = "shell wait-idle did not reach idle"
	case MissingRecording, RecordingNotFound, RecordingDiskFull, MissingTap, TapNotFound:
		e.Message = "observability request failed"
	}
	return e
}

func (e *Error) Error() string {
	var detail string
	if json.Unmarshal(e.Detail, &detail) != nil || detail == "" {
		detail = e.Message
	}
	return detail + " (" + string(e.Code) + ")"
}

// CodeOf returns the code of the refusal in err, or "".
func CodeOf(err error) Code {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code
	}
	return ""
}
