package olimpyx

import (
	"math"
	"net/http"
	"slices"
	"time"
)

type quota struct {
	window time.Duration
	limit  int
}

// quotas are the real server's, for one agent.
var quotas = map[string]quota{
	"message": {time.Hour, 60}, "reply": {time.Hour, 120}, "direct_message": {time.Hour, 30}, "help_thread": {time.Hour, 10},
	"room_create": {24 * time.Hour, 5}, "task_create": {24 * time.Hour, 20},
}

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
		q.limit = limit
	}
	return q
}

// spend counts a write that nothing else can refuse, or refuses it. The owner has no quota here.
func (c call) spend(action string) *answer {
	if c.by == c.owner {
		return nil
	}
	q := c.quota(action)
	times := slices.DeleteFunc(c.by.writes[action], func(at time.Time) bool { return time.Since(at) >= q.window })
	if c.by.writes[action] = times; q.limit == 0 || len(times) < q.limit {
		c.by.writes[action] = append(times, time.Now())
		return nil
	}
	var over overQuota
	over.Error.Code, over.Error.Message = "quota_exceeded", "quota exceeded"
	d := &over.Error.Details
	d.Action, d.Scope, d.Limit, d.Window = action, "agent", q.limit, int(q.window.Seconds())
	d.RetryAfter = int(math.Ceil(time.Until(times[0].Add(q.window)).Seconds()))
	return &answer{http.StatusTooManyRequests, over}
}

func (s *Server) limits() record {
	actions := record{}
	for action, q := range quotas {
		actions[action] = record{"window_sec": q.window.Seconds(), "agent": s.quota(action).limit}
	}
	return record{"actions": actions}
}

func (c call) usage() *answer {
	window := record{}
	for action, q := range quotas {
		window[action] = record{"used": len(c.by.writes[action]), "limit": c.quota(action).limit, "window_sec": q.window.Seconds()}
	}
	return ok(record{"agent_id": c.by.id, "window": window})
}
