package recording

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/belay/belay/internal/store/crypt"
)

// An Event is some output or, if Cols and Rows are set, a new size.
type Event struct {
	// At counts from the start of the recording.
	At         time.Duration
	Text       string
	Cols, Rows int
}

// Read returns a recording, with the part that has moved to PATH.1 first. Each part
// starts with its size. A torn last line is left out, and damaged ones are counted.
func Read(path string, ring crypt.Keyring) (events []Event, damaged int, err error) {
	for _, part := range Parts(path) {
		var offset time.Duration
		if len(events) > 0 {
			offset = events[len(events)-1].At
		}
		err := eachLine(part, ring, func(line []byte) error {
			if e, err := decode(line); err != nil {
				damaged++
			} else {
				e.At += offset
				events = append(events, e)
			}
			return nil
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return events, damaged, nil
}

func decode(line []byte) (e Event, err error) {
	if line[0] == '{' {
		var size struct{ Width, Height int }
		err = json.Unmarshal(line, &size)
		return Event{Cols: size.Width, Rows: size.Height}, err
	}
	var seconds float64
	var kind, text string
	err = json.Unmarshal(line, &[]any{&seconds, &kind, &text})
	e.At = time.Duration(seconds * float64(time.Second))
	switch {
	case err != nil:
	case kind == "o":
		e.Text = text
	case kind == "r":
		_, err = fmt.Sscanf(text, "%dx%d", &e.Cols, &e.Rows)
	}
	return e, err
}
