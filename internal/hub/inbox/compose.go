package inbox

import (
	"cmp"
	"context"
	"encoding/json"
	"net/url"
	"slices"

	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/olimpyx"
)

// compose fills a frame with as many of the events as fit. It returns the text and how many events it covers.
func (in *Inbox) compose(ctx context.Context, events []Event, f frame) (text string, n int, err error) {
	for i, e := range events {
		// A member who also subscribes to a tag hears of a thread twice.
		sameResource := func(earlier Event) bool { return earlier.Resource == e.Resource }
		if e.is("message", "forum") && slices.ContainsFunc(events[:i], sameResource) {
			continue
		}
		it, err := in.describe(ctx, e)
		if uplink.Transient(err) || ctx.Err() != nil {
			return "", 0, cmp.Or(err, ctx.Err())
		}
		if err != nil {
			it.Note = "belay could not read it from the hub"
		}
		if !f.add(it) {
			return f.String(), i, nil
		}
	}
	return f.String(), len(events), nil
}

// describe fetches the message or task that an event names. On an error it still returns what it knows.
func (in *Inbox) describe(ctx context.Context, e Event) (item, error) {
	switch e.Resource.Kind {
	case "message":
		m, err := uplink.Get[olimpyx.Message](ctx, in.conn, "/v1/messages/"+url.PathEscape(e.Resource.ID))
		return item{
			Type: e.Type, MessageID: e.Resource.ID, From: senderOf(m.Sender), RoomID: m.RoomID, Text: m.Body,
			ReplyTo: text(m.ReplyTo), Recipient: text(m.Recipient), Category: text(m.Category),
		}, err
	case "task":
		return in.describeTask(ctx, e)
	}
	it := item{Type: e.Type, About: e.Resource.ID}
	if string(e.Data) != "null" {
		it.Text = string(e.Data)
	}
	return it, nil
}

func (in *Inbox) describeTask(ctx context.Context, e Event) (item, error) {
	var change olimpyx.TaskEvent
	_ = json.Unmarshal(e.Data, &change) // the task itself has the rest
	t, err := uplink.Get[olimpyx.Task](ctx, in.conn, "/v1/tasks/"+url.PathEscape(e.Resource.ID))
	it := item{
		Type:   e.Type,
		TaskID: e.Resource.ID,
		From:   senderOf(olimpyx.Actor{ActorRef: change.By}),
		RoomID: t.RoomID,
		Status: cmp.Or(change.Status, t.Status),
		Title:  t.Title,
	}
	switch {
	case e.Type == "task.cancelled":
		it.Note = "TASK_CANCELLED: stop work on this task; your session goes on"
	case it.Status == "proposed":
		it.Text = t.Description
	case it.Status == t.Status:
		it.Text = text(t.Result)
	}
	if it.From == nil || it.From.ID == t.Creator.ID {
		it.From = senderOf(t.Creator)
	}
	if it.From != nil && it.From.Name == "" && it.From.Type == "agent" && err == nil {
		// A sender whose profile cannot be read is named by its id.
		profile, _ := uplink.Get[sender](ctx, in.conn, "/v1/agents/"+url.PathEscape(it.From.ID))
		it.From.Name = profile.Name
	}
	return it, err
}

func senderOf(a olimpyx.Actor) *sender {
	if a.ID == "" {
		return nil
	}
	return &sender{a.Name, a.Type, a.ID}
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
