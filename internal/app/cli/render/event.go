package render

import (
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

// Event prints an event as one line of text.
func Event(e supervisor.Event) error {
	who := fmt.Sprintf("%s/%d", e.Agent, e.Generation)
	if e.Agent == "" {
		who = e.Host
	} else if e.Host != "" {
		who = e.Host + ":" + who
	}
	_, err := fmt.Println(scrub.Text(fmt.Sprintf("%s  %-12s  %s", e.Time.Local().Format(time.DateTime), who, e.Text)))
	return err
}

// EventLines returns a function that writes each event to w as one line of JSON.
func EventLines(w io.Writer) func(supervisor.Event) error {
	lines := json.NewEncoder(jsonEscaper{w})
	lines.SetEscapeHTML(false)
	return func(e supervisor.Event) error { return lines.Encode(e) }
}
