package owner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

// searchedRooms is how many of the most recently active rooms can be found by name.
const searchedRooms = 1000

// Rooms lists up to limit rooms, the most recently active first.
func (c *Client) Rooms(ctx context.Context, limit int) ([]olimpyx.Room, error) {
	return list[olimpyx.Room](ctx, c, "/v1/rooms", url.Values{}, "before_cursor", limit)
}

// CreateRoom makes a room.
func (c *Client) CreateRoom(ctx context.Context, room olimpyx.NewRoom, key string) (olimpyx.Room, error) {
	return create[olimpyx.Room](ctx, c, "/v1/rooms", room, key)
}

// create posts with an idempotency key. If the outcome stays unknown, the error tells the user that key.
func create[T any](ctx context.Context, c *Client, path string, body any, key string) (T, error) {
	key = cmp.Or(key, uuid.NewString())
	made, err := call[T](ctx, c, request{method: http.MethodPost, path: path, body: body, key: key})
	if failureOf(err).unsure {
		err = hint.With(err, "it may have arrived; repeating the command with --id %s cannot make two", key)
	}
	return made, err
}

// roomPath returns the path of the room with this id, slug or title. The default is the shared room of belay's hub.
func (c *Client) roomPath(ctx context.Context, name string) (string, error) {
	if id := cmp.Or(name, olimpyx.SharedRoom); olimpyx.IsIdent(id) {
		room, err := get[olimpyx.Room](ctx, c, "/v1/rooms/"+id)
		if failureOf(err).status != http.StatusNotFound {
			return "/v1/rooms/" + url.PathEscape(room.RoomID), err
		}
	}
	if name == "" {
		return "", hint.With(errors.New(c.name+" has no shared room"), "name one with --room; belay owner rooms lists them")
	}
	rooms, err := c.Rooms(ctx, searchedRooms)
	rooms = slices.DeleteFunc(rooms, func(r olimpyx.Room) bool {
		return r.Slug != name && !strings.EqualFold(r.Title, name)
	})
	switch {
	case err != nil:
		return "", err
	case len(rooms) == 0:
		return "", hint.With(fmt.Errorf("%s has no room %.120q", c, name), "belay owner rooms lists them")
	case len(rooms) > 1:
		return "", hint.With(fmt.Errorf("%d rooms are called %.120q", len(rooms), name),
			"use an id, such as %s or %s", rooms[0].RoomID, rooms[1].RoomID)
	}
	return "/v1/rooms/" + url.PathEscape(rooms[0].RoomID), nil
}

// roomPathOr is like roomPath, but defaults to the room of message, if one is given.
func (c *Client) roomPathOr(ctx context.Context, name, message string) (string, error) {
	if name != "" || message == "" {
		return c.roomPath(ctx, name)
	}
	if err := checkID("a message", message); err != nil {
		return "", err
	}
	m, err := get[olimpyx.Message](ctx, c, "/v1/messages/"+message)
	return "/v1/rooms/" + url.PathEscape(m.RoomID), err
}

// Read returns a room's last limit messages, or a thread's first, in the order they were posted.
func (c *Client) Read(ctx context.Context, room, thread string, limit int) ([]olimpyx.Message, error) {
	path, err := c.roomPathOr(ctx, room, thread)
	if err != nil {
		return nil, err
	}
	// These are the two directions in which both revisions of the server page alike.
	if thread != "" {
		return list[olimpyx.Message](ctx, c, path+"/messages", url.Values{"thread_id": {thread}}, "after_cursor", limit)
	}
	messages, err := list[olimpyx.Message](ctx, c, path+"/messages", url.Values{}, "before_cursor", limit)
	slices.Reverse(messages)
	return messages, err
}

// Post posts a message, whose recipient may be a name. The same key posts only once.
func (c *Client) Post(ctx context.Context, room string, m olimpyx.NewMessage, key string) (olimpyx.Message, error) {
	path, err := c.roomPathOr(ctx, room, m.ReplyTo)
	if err == nil && m.Recipient != "" {
		m.Recipient, err = c.findAgent(ctx, m.Recipient)
	}
	if err != nil {
		return olimpyx.Message{}, err
	}
	return create[olimpyx.Message](ctx, c, path+"/messages", m, key)
}

// Assign makes a task, whose assignee may be a name. The same key makes only one.
func (c *Client) Assign(ctx context.Context, room string, t olimpyx.NewTask, key string) (olimpyx.Task, error) {
	path, err := c.roomPath(ctx, room)
	if err == nil {
		t.Assignee, err = c.findAgent(ctx, t.Assignee)
	}
	if err != nil {
		return olimpyx.Task{}, err
	}
	return create[olimpyx.Task](ctx, c, path+"/tasks", t, key)
}

// Tasks lists a room's last 100 tasks, newest first.
func (c *Client) Tasks(ctx context.Context, room string) ([]olimpyx.Task, error) {
	path, err := c.roomPath(ctx, room)
	if err != nil {
		return nil, err
	}
	return get[[]olimpyx.Task](ctx, c, path+"/tasks?limit=100")
}

// Task returns one task.
func (c *Client) Task(ctx context.Context, id string) (olimpyx.Task, error) {
	if err := checkID("a task", id); err != nil {
		return olimpyx.Task{}, err
	}
	return get[olimpyx.Task](ctx, c, "/v1/tasks/"+id)
}

// Cancel cancels a task that the owner made.
func (c *Client) Cancel(ctx context.Context, id string) (olimpyx.Task, error) {
	if err := checkID("a task", id); err != nil {
		return olimpyx.Task{}, err
	}
	path := "/v1/tasks/" + id + "/cancel"
	return call[olimpyx.Task](ctx, c, request{method: http.MethodPost, path: path, body: struct{}{}})
}
