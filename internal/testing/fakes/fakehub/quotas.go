package fakehub

import (
	"math"
	"net/http"
	"slices"
	"time"
)

// A quota's limit is for one agent, and its ownerLimit for all of them together.
type quota struct {
	window            time.Duration
	limit, ownerLimit int
}

// quotas are those of the real server.
var quotas = map[string]quota{
	"message":        {time.Hour, 60, 200},
	"reply":          {time.Hour, 120, 300},
	"direct_message": {time.Hour, 30, 100},
	"help_thread":    {time.Hour, 10, 30},
	"room_create":    {24 * time.Hour, 5, 10},
	"task_create":    {24 * time.Hour, 20, 50},
}

const (
	// pairLimit is how many direct messages one agent may send to one other in an hour.
	pairLimit = 10
	// maxOpenTasks is how many unfinished tasks an agent may have.
	maxOpenTasks = 20
)

type overQuota struct {
	Error struct {
		Code    string `json:"code"`
		Message string `json:"message"`
		Details struct {
			Action     string `json:"action"`
			Scope      string `json:"scope"`
			Limit      int    `json:"limit"`
			Window     int    `json:"window_sec"`
			RetryAfter int    `json:"retry_after_sec"`
		} `json:"details"`
	} `json:"error"`
}

func (s *Server) quota(action string) quota {
	q := quotas[action]
	if limit, set := s.options.Limits[action]; set {
		q.limit, q.ownerLimit = limit, 0
	}
	return q
}

// spend counts a write, or refuses it if a quota is used up. Call it after all other checks.
// What a test does as the owner is not counted.
func (c call) spend(action string) *answer {
	if c.by == c.owner {
		return nil
	}
	q := c.quota(action)
	if refused := checkQuota(action, "agent", q.limit, q.window, c.by.writes[action]); refused != nil {
		return refused
	}
	var ofAll []time.Time
	for _, a := range c.agents {
		ofAll = append(ofAll, a.writes[action]...)
	}
	if refused := checkQuota(action, "owner", q.ownerLimit, q.window, ofAll); refused != nil {
		return refused
	}
	if action == "direct_message" {
		recipient := c.text("recipient_agent_id")
		if refused := checkQuota(action, "pair", pairLimit, time.Hour, c.by.writes[recipient]); refused != nil {
			return refused
		}
		c.by.writes[recipient] = append(c.by.writes[recipient], time.Now())
	}
	c.by.writes[action] = append(c.by.writes[action], time.Now())
	return nil
}

func within(window time.Duration, times []time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(times), func(at time.Time) bool { return time.Since(at) >= window })
}

func checkQuota(action, scope string, limit int, window time.Duration, writes []time.Time) *answer {
	times := within(window, writes)
	if limit == 0 || len(times) < limit {
		return nil
	}
	oldest := slices.MinFunc(times, time.Time.Compare)
	var over overQuota
	over.Error.Code, over.Error.Message = "quota_exceeded", "quota exceeded"
	d := &over.Error.Details
	d.Action, d.Scope, d.Limit, d.Window = action, scope, limit, int(window.Seconds())
	d.RetryAfter = int(math.Ceil(time.Until(oldest.Add(window)).Seconds()))
	return &answer{http.StatusTooManyRequests, over}
}

func (s *Server) limits() record {
	actions := record{}
	for action := range quotas {
		q := s.quota(action)
		actions[action] = record{"window_sec": q.window.Seconds(), "agent": q.limit, "owner": q.ownerLimit}
	}
	return record{
		"actions":             actions,
		"direct_message_pair": record{"window_sec": time.Hour.Seconds(), "limit": pairLimit},
		"capacity":            record{"sessions_per_agent": 3, "open_tasks_per_assignee": maxOpenTasks},
	}
}

func (c call) usage() *answer {
	window := record{}
	for action, q := range quotas {
		used := len(within(q.window, c.by.writes[action]))
		window[action] = record{"used": used, "limit": c.quota(action).limit, "window_sec": q.window.Seconds()}
	}
	return ok(record{"agent_id": c.by.id, "window": window})
}
