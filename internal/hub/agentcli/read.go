package agentcli

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

// maxWalk is how many pages are read to find a cursor.
const maxWalk = 50

// A listing is the messages of a room, newest first, or of a thread, oldest first.
type listing struct {
	room, thread, before, after string
	roots                       bool
	limit                       int
}

func (a *app) listingCommand(use, short string, l *listing) *cobra.Command {
	cmd := command(use, short, func([]string) error { return a.list(*l) })
	cmd.Flags().StringVar(&l.room, "room", "", "the room's id (required)")
	cmd.Flags().StringVar(&l.before, "before", "", "only what is older than this message, newest first")
	cmd.Flags().StringVar(&l.after, "after", "", "only what is newer than this message, oldest first")
	cmd.Flags().IntVar(&l.limit, "limit", 50, "how many to list, up to 100")
	return cmd
}

func (a *app) threadsCommand() *cobra.Command {
	return a.listingCommand("threads", "List the first message of each thread in a room", &listing{roots: true})
}

func (a *app) readCommand() *cobra.Command {
	l := &listing{}
	cmd := a.listingCommand("read", "List the messages of a room or of a thread", l)
	cmd.Flags().StringVar(&l.thread, "thread", "", "the id of a message in the thread")
	return cmd
}

// path is the page after a cursor, in the listing's own order. That is the one
// direction that means the same on every revision of the server.
func (l listing) path(cursor string, limit int) string {
	query := url.Values{"limit": {strconv.Itoa(limit)}}
	direction := "before_cursor"
	if l.roots {
		query.Set("root_only", "true")
	} else if l.thread != "" {
		query.Set("thread_id", l.thread)
		direction = "after_cursor"
	}
	if cursor != "" {
		query.Set(direction, cursor)
	}
	return "/v1/rooms/" + l.room + "/messages?" + query.Encode()
}

func (a *app) list(l listing) (err error) {
	if l.room == "" {
		return errors.New("--room is required")
	}
	l.room, err = identOf("room", l.room)
	if err != nil {
		return err
	}
	l.limit = min(max(l.limit, 1), 100)
	onward, back := l.before, l.after
	if l.thread != "" {
		onward, back = back, onward
	}
	switch {
	case back == "":
		return a.send(participant.Request{Method: http.MethodGet, Path: l.path(onward, l.limit)}, nil)
	case onward != "":
		return errors.New("give --before or --after, not both")
	}
	return a.listBack(l, back)
}

// A message keeps the JSON that the hub sent, so that no field is lost.
type message struct {
	id string
	json.RawMessage
}

func (m *message) UnmarshalJSON(data []byte) error {
	var fields olimpyx.Message
	err := json.Unmarshal(data, &fields)
	m.id, m.RawMessage = fields.MessageID, slices.Clone(data)
	return err
}

// listBack reads from the start of the listing up to target, and prints the messages just before it, nearest first.
func (a *app) listBack(l listing, target string) error {
	passed, cursor := []message{}, ""
	for range maxWalk {
		page, err := get[[]message](a, l.path(cursor, 100))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(page, func(m message) bool { return m.id == target })
		if i < 0 && len(page) < 100 {
			return errors.New("the cursor is not the id of a message in this listing")
		}
		if i < 0 {
			passed = page
			cursor = page[len(page)-1].id
			continue
		}
		passed = append(passed, page[:i]...)
		slices.Reverse(passed)
		reply := olimpyx.Reply[[]message]{Data: passed[:min(len(passed), l.limit)], Page: &olimpyx.Page{}}
		if len(reply.Data) == l.limit {
			reply.Page.NextCursor = &reply.Data[l.limit-1].id
		}
		return a.print(reply)
	}
	return fmt.Errorf("the cursor is over %d messages away", maxWalk*100)
}
