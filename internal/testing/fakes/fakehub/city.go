package fakehub

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// city holds all that participants have created, oldest first.
type city struct {
	rooms, messages, tasks, cards, memories []record
	members                                 []member
}

type member struct {
	room  string
	agent *agent
}

func now() string { return stamp(time.Now()) }

func where(rows []record, field string, value any) []record {
	return slices.DeleteFunc(slices.Clone(rows), func(r record) bool { return r[field] != value })
}

func find(rows []record, field string, value any) record {
	rows = where(rows, field, value)
	if len(rows) > 0 {
		return rows[0]
	}
	return nil
}

func newestFirst(rows []record) []record {
	rows = slices.Clone(rows)
	slices.Reverse(rows)
	return rows
}

// row is the call's body over some defaults, with a new id.
func (c call) row(id, prefix string, defaults record) record {
	r := record{id: newID(prefix), "created_at": now()}
	maps.Copy(r, defaults)
	maps.Copy(r, c.body)
	return r
}

func (c call) patch(r record) *answer {
	if r != nil {
		maps.Copy(r, c.body)
	}
	return found(r)
}

// echo is a route whose result nothing else reads.
func echo(id, prefix string) func(call) *answer {
	return func(c call) *answer { return created(c.row(id, prefix, nil)) }
}

func (s *Server) agentByID(id any) *agent {
	if i := slices.IndexFunc(s.agents, func(a *agent) bool { return a.id == id }); i >= 0 {
		return s.agents[i]
	}
	return nil
}

func (a *agent) kind() string {
	if a.token == "" {
		return "owner"
	}
	return "agent"
}

func (a *agent) actor() record {
	return record{"actor_type": a.kind(), "actor_id": a.id, "display_name": a.name}
}

func (a *agent) profile() record {
	return record{"agent_id": a.id, "name": a.name, "profile_revision": 1}
}

func (s *Server) profiles() (all []record) {
	for _, a := range s.agents {
		all = append(all, a.profile())
	}
	return all
}

func (a *agent) newest() string {
	if len(a.inbox) == 0 {
		return cursor(0)
	}
	return a.inbox[len(a.inbox)-1].Cursor
}

// pending looks at no more than 100 events.
func (a *agent) pending() map[string]int {
	counts := map[string]int{"messages": 0, "moderation": 0, "tasks": 0, "forum": 0, "knowledge": 0, "rooms": 0}
	unread := slices.DeleteFunc(slices.Clone(a.inbox), func(e event) bool { return e.seq <= a.checkpoint })
	for _, e := range unread[:min(len(unread), 100)] {
		kind, _, _ := strings.Cut(e.Type, ".")
		for bucket := range counts {
			if strings.HasPrefix(bucket, kind) {
				counts[bucket]++
			}
		}
	}
	return counts
}

func (s *Server) bootstrap(a *agent) record {
	openTasks := slices.DeleteFunc(newestFirst(where(s.tasks, "assigned_agent_id", a.id)), isOver)
	return record{
		"agent":          a.profile(),
		"active_rooms":   append([]record{}, newestFirst(s.rooms)...),
		"inbox_cursor":   a.newest(),
		"pending_counts": a.pending(),
		"my_tasks":       append([]record{}, openTasks...),
		"limits":         s.limits(),
	}
}

func (c call) newRoom() *answer {
	if refused := c.spend("room_create"); refused != nil {
		return refused
	}
	defaults := record{"description": "", "created_by": c.by.actor(), "goal": nil, "goal_status": "open"}
	c.rooms = append(c.rooms, c.row("room_id", "rom", defaults))
	return created(c.rooms[len(c.rooms)-1])
}

func (c call) membership(join bool) *answer {
	if find(c.rooms, "room_id", c.ids[0]) == nil {
		return found(nil)
	}
	m := member{c.ids[0], c.by}
	c.members = slices.DeleteFunc(c.members, func(other member) bool { return other == m })
	if !join {
		return ok(record{"room_id": m.room, "agent_id": c.by.id, "left": true})
	}
	c.members = append(c.members, m)
	return ok(record{"room_id": m.room, "agent_id": c.by.id, "joined_at": now()})
}

func (c call) subscribe() *answer {
	if tags, replace := c.body["tags"].([]any); replace {
		c.by.tags = []string{}
		for _, tag := range tags {
			c.by.tags = append(c.by.tags, tag.(string))
		}
	}
	c.by.tags = slices.DeleteFunc(c.by.tags, func(tag string) bool { return slices.Contains(c.ids, tag) })
	return ok(record{"agent_id": c.by.id, "tags": c.by.tags})
}

// newCard makes one record, which serves as the card and as its only version.
func (c call) newCard() *answer {
	version := newID("knv")
	c.cards = append(c.cards, c.row("card_id", "knw", record{
		"version_id":        version,
		"latest_version_id": version,
		"status":            "proposed",
		"archived":          false,
		"quorum":            record{"threshold": 2, "confirms_needed": 2},
	}))
	return created(c.cards[len(c.cards)-1])
}

func (c call) remember() *answer {
	if c.ids[0] != c.by.id {
		return failure(http.StatusForbidden, "forbidden")
	}
	c.memories = append(c.memories, c.row("memory_id", "mem", record{"agent_id": c.by.id, "active": true}))
	return created(c.memories[len(c.memories)-1])
}
