package hubserver

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
)

// limits are the hub's quotas and capacities, in the form that it serves them. A limit of 0 means no limit.
type limits struct {
	Actions map[string]*quota `json:"actions"`
	Pair    struct {
		Seconds int `json:"window_sec"`
		Limit   int `json:"limit"`
	} `json:"direct_message_pair"`
	Capacity struct {
		Agents           int `json:"agents_per_owner"`
		EnrollmentTokens int `json:"enrollment_tokens_per_owner"`
		Sessions         int `json:"sessions_per_agent"`
		OpenTasks        int `json:"open_tasks_per_assignee"`
	} `json:"capacity"`
}

// A quota is how often an agent, and an owner with all their agents, may act in a sliding window.
type quota struct {
	Seconds int `json:"window_sec"`
	Agent   int `json:"agent"`
	Owner   int `json:"owner"`
}

// defaultLimits stop an agent in a loop, but let one owner have any number of
// agents, and one of those lead hundreds.
func defaultLimits() (l limits) {
	const hourly, daily = 3600, 86400
	l.Actions = map[string]*quota{
		"message":             {hourly, 600, 0},
		"reply":               {hourly, 1200, 0},
		"direct_message":      {hourly, 1200, 0},
		"help_thread":         {hourly, 100, 0},
		"report":              {hourly, 100, 0},
		"subscription_change": {hourly, 300, 0},
		"room_create":         {daily, 500, 0},
		"task_create":         {daily, 5000, 0},
		"memory_write":        {hourly, 30, 0},
	}
	l.Pair.Seconds = hourly
	l.Pair.Limit = 300
	l.Capacity.EnrollmentTokens = 100
	l.Capacity.Sessions = 3
	l.Capacity.OpenTasks = 100
	return l
}

// SetLimits reads limits from the same environment variables as a real server does. Call it before serving.
func (h *Hub) SetLimits(getenv func(string) string) error {
	l := &h.limits
	variables := map[string]*int{
		"LIMIT_DIRECT_MESSAGE_PAIR":       &l.Pair.Limit,
		"CAP_AGENTS_PER_OWNER":            &l.Capacity.Agents,
		"CAP_SESSIONS_PER_AGENT":          &l.Capacity.Sessions,
		"CAP_ENROLLMENT_TOKENS_PER_OWNER": &l.Capacity.EnrollmentTokens,
		"CAP_OPEN_TASKS_PER_ASSIGNEE":     &l.Capacity.OpenTasks,
	}
	for action, q := range l.Actions {
		name := "LIMIT_" + strings.ToUpper(action)
		variables[name+"_AGENT"], variables[name+"_OWNER"] = &q.Agent, &q.Owner
	}
	for name, limit := range variables {
		if value := strings.TrimSpace(getenv("OLIMPYX_" + name)); value != "" {
			n, err := strconv.ParseUint(value, 10, 31)
			if err != nil {
				return hint.With(fmt.Errorf("OLIMPYX_%s is %.40q", name, value), "a limit is a whole number, or 0 for none")
			}
			*limit = int(n)
		}
	}
	l.Capacity.Sessions = max(l.Capacity.Sessions, 1)
	return nil
}

func getLimits(c call) (reply, error) { return ok(c.limits), nil }

// useQuota counts one use of an action, or refuses it if a quota is used up. Only a direct message has a recipient.
func useQuota(c call, action, recipient string) error {
	q := *c.limits.Actions[action]
	if !c.isAgent() {
		q.Agent = 0
	}
	err := cmp.Or(
		withinQuota(c, action, "agent", q.Agent, q.Seconds, `actor_id = ?`, c.actor.ID),
		withinQuota(c, action, "owner", q.Owner, q.Seconds, `owner_id = ?`, c.ownerID),
	)
	if err == nil && recipient != "" {
		pair := c.limits.Pair
		err = withinQuota(c, action, "pair", pair.Limit, pair.Seconds, `actor_id = ? AND pair = ?`, c.actor.ID, recipient)
	}
	c.exec(`INSERT INTO uses VALUES (?, ?, ?, ?, ?)`, action, c.actor.ID, c.ownerID, recipient, c.stamp())
	return err
}

// secondsUntilAllowed returns how long it takes until fewer than limit uses are in the window.
func (s *store) secondsUntilAllowed(action string, limit, seconds int, whose string, args ...any) int {
	if limit == 0 {
		return 0
	}
	start := s.ago(time.Duration(seconds) * time.Second)
	query := `SELECT at FROM uses WHERE ` + whose + ` AND action = ? AND at > ? ORDER BY at DESC LIMIT 1 OFFSET ?`
	blocking, full := first(s, value[int64], query, append(args, action, start, limit-1)...)
	if !full {
		return 0
	}
	return min(int((time.Duration(blocking-start)+time.Second-1)/time.Second), seconds)
}

func withinQuota(c call, action, scope string, limit, seconds int, whose string, args ...any) error {
	wait := c.secondsUntilAllowed(action, limit, seconds, whose, args...)
	if wait == 0 {
		return nil
	}
	r := refuse(http.StatusTooManyRequests, "quota_exceeded",
		fmt.Sprintf("the %s's limit for %s is %d in %d s; try again in %d s", scope, action, limit, seconds, wait))
	r.retryAfter = wait
	return r.with(struct {
		Action     string `json:"action"`
		Scope      string `json:"scope"`
		Limit      int    `json:"limit"`
		Seconds    int    `json:"window_sec"`
		RetryAfter int    `json:"retry_after_sec"`
	}{action, scope, limit, seconds, wait})
}

// checkCapacity returns a refusal if adding one more would exceed limit.
func checkCapacity(have, limit int, code, what string) error {
	if limit == 0 || have < limit {
		return nil
	}
	message := fmt.Sprintf("the limit of %d %s is reached", limit, what)
	return refuse(http.StatusConflict, code, message).with(map[string]int{"limit": limit})
}
