package paneproto

// ViewerInput is a line that a client sends after pane.attach: keys, a new size, or both.
type ViewerInput struct {
	Data []byte `json:"data,omitempty"`
	Size *Size  `json:"size,omitempty"`
}

// ResetTerminal undoes every mode that pane.attach can set on a viewer's
// terminal, and leaves the main screen and its cursor alone. The alternate
// screen is entered before it is left, because leaving it moves the cursor to
// where it was last entered. Each screen has its own kitty keyboard stack.
const ResetTerminal = "\x1b[?2026l\x1b[?1049h\x1b[<99u\x1b[=0u\x1b[?1049l\x1b[<99u\x1b[=0u\x1b[>4m" +
	"\x1b7\x1b[r\x1b[?6l\x1b8\x1b[4l\x1b[20l\x1b[?1l\x1b[?7h\x1b[?25h\x1b[?9l\x1b[?1000l\x1b[?1002l" +
	"\x1b[?1003l\x1b[?1004l\x1b[?1005l\x1b[?1006l\x1b[?1015l\x1b[?1016l\x1b[?2004l\x1b[?66l" +
	"\x1b>\x1b(B\x0f\x1b[0 q\x1b]8;;\x1b\\\x1b[m"
