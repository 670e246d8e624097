package cast

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// An Event is output, or with Cols and Rows a new size.
type Event struct {
	// At counts from the start of the recording.
	At         time.Duration
	Text       string
	Cols, Rows int
}

// Read returns a recording, with the part that has moved to PATH.1 first. Each
// part starts with its size. A torn last line is left out.
func Read(path string) ([]Event, error) {
	events, err := readPart(path+".1", nil)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return readPart(path, events)
}

func readPart(path string, events []Event) ([]Event, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var offset time.Duration
	if len(events) > 0 {
		offset = events[len(events)-1].At
	}
	r := bufio.NewReader(f)
	for n := 1; ; n++ {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return events, nil
		}
		e, err := decode(line, n == 1)
		if err != nil {
			return nil, fmt.Errorf("%s:%d: the recording is damaged: %w", path, n, err)
		}
		e.At += offset
		events = append(events, e)
	}
}

func decode(line []byte, header bool) (e Event, err error) {
	if header {
		var size struct{ Width, Height int }
		err = json.Unmarshal(line, &size)
		return Event{Cols: size.Width, Rows: size.Height}, err
	}
	var seconds float64
	var kind, text string
	err = json.Unmarshal(line, &[]any{&seconds, &kind, &text})
	switch e.At = time.Duration(seconds * float64(time.Second)); {
	case err != nil:
	case kind == "o":
		e.Text = text
	case kind == "r":
		_, err = fmt.Sscanf(text, "%dx%d", &e.Cols, &e.Rows)
	}
	return e, err
}
