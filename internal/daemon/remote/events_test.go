package remote

import (
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/api"
)

func TestAnEventThatArrivesAgainIsGivenOnce(t *testing.T) {
	var got []string
	sink := &eventSink{last: map[api.Target]eventPosition{}, each: func(e api.Event) error {
		got = append(got, e.Text)
		return nil
	}}
	event := func(seq uint64, second int64, text string) api.Event {
		return api.Event{Agent: "dev", Generation: 1, Seq: seq, Time: time.Unix(second, 0), Text: text}
	}
	for _, e := range []api.Event{
		event(1, 10, "first"), event(2, 10, "second"),
		event(1, 10, "first"), event(2, 10, "second"), event(3, 11, "third"), // after a lost link
		event(1, 12, "reused name"),
	} {
		if err := sink.give(e); err != nil {
			t.Fatal(err)
		}
	}
	if want := []string{"first", "second", "third", "reused name"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
