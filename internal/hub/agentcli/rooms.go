package agentcli

import (
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

// listRooms does a search itself, since no hub can search rooms. It reads up to maxWalk
// pages, and the next_cursor that it prints says where the next search continues.
func listRooms(a *app, r participant.Request) error {
	path, rawQuery, _ := strings.Cut(r.Path, "?")
	query, _ := url.ParseQuery(rawQuery) // build has encoded it
	words := strings.Fields(strings.ToLower(query.Get("q")))
	if len(words) == 0 {
		return a.send(r, nil)
	}
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		limit = 50
	}
	limit = min(max(limit, 1), 100)
	query.Del("q")
	query.Set("limit", "100")

	found := olimpyx.Reply[[]json.RawMessage]{Data: []json.RawMessage{}, Page: &olimpyx.Page{}}
	for range maxWalk {
		page, err := get[[]json.RawMessage](a, path+"?"+query.Encode())
		if err != nil {
			return err
		}
		for _, raw := range page {
			var room olimpyx.Room
			if err := json.Unmarshal(raw, &room); err != nil {
				return err
			}
			found.Page.NextCursor = &room.RoomID
			if mentionsAll(room, words) {
				found.Data = append(found.Data, raw)
			}
			if len(found.Data) == limit {
				return a.print(found)
			}
		}
		if len(page) < 100 {
			found.Page.NextCursor = nil
			break
		}
		query.Set("before_cursor", *found.Page.NextCursor)
	}
	return a.print(found)
}

func mentionsAll(room olimpyx.Room, words []string) bool {
	text := room.Title + "\n" + room.Description
	if room.Goal != nil {
		text += "\n" + *room.Goal
	}
	text = strings.ToLower(text)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
