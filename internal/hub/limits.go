package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

// limits are the hub's, in the form that it serves them. A limit of 0 is none.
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

// readLimits applies the real server's variables to defaults that stop an agent
// in a loop, but let one owner have any number of agents, and one of them lead hundreds.
func readLimits() (l limits, err error) {
	const hourly, daily = 3600, 86400
	l.Actions = map[string]*quota{
		"message": {hourly, 600, 0}, "reply": {hourly, 1200, 0}, "direct_message": {hourly, 1200, 0}, "help_thread": {hourly, 100, 0},
		"report": {hourly, 100, 0}, "subscription_change": {hourly, 300, 0}, "room_create": {daily, 500, 0}, "task_create": {daily, 5000, 0},
	}
	set := func(limit *int, standard int, name string) {
		*limit = standard
		if value := strings.TrimSpace(os.Getenv(name)); value != "" {
			n, bad := strconv.ParseUint(value, 10, 31)
			if *limit = int(n); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s is %.40q, not a whole number from 0", name, value))
			}
		}
	}
	for action, q := range l.Actions {
		set(&q.Agent, q.Agent, "OLIMPYX_LIMIT_"+strings.ToUpper(action)+"_AGENT")
		set(&q.Owner, q.Owner, "OLIMPYX_LIMIT_"+strings.ToUpper(action)+"_OWNER")
	}
	l.Pair.Seconds = hourly
	set(&l.Pair.Limit, 300, "OLIMPYX_LIMIT_DIRECT_MESSAGE_PAIR")
	set(&l.Capacity.Agents, 0, "OLIMPYX_CAP_AGENTS_PER_OWNER")
	set(&l.Capacity.EnrollmentTokens, 100, "OLIMPYX_CAP_ENROLLMENT_TOKENS_PER_OWNER")
	set(&l.Capacity.Sessions, 3, "OLIMPYX_CAP_SESSIONS_PER_AGENT")
	set(&l.Capacity.OpenTasks, 100, "OLIMPYX_CAP_OPEN_TASKS_PER_ASSIGNEE")
	l.Capacity.Sessions = max(l.Capacity.Sessions, 1)
	return l, err
}

func getLimits(c call) (reply, error) { return ok(c.limits), nil }

// spend counts one use of an action, or refuses it. A direct message names its recipient.
func spend(c call, action, recipient string) error {
	q := *c.limits.Actions[action]
	if !c.isAgent() {
		q.Agent = 0
	}
	err := cmp.Or(
		withinQuota(c, action, "agent", q.Agent, q.Seconds, `actor_id = ?`, c.actor.ID),
		withinQuota(c, action, "owner", q.Owner, q.Seconds, `owner_id = ?`, c.ownerID),
	)
	if err == nil && recipient != "" {
		err = withinQuota(c, action, "pair", c.limits.Pair.Limit, c.limits.Pair.Seconds, `actor_id = ? AND pair = ?`, c.actor.ID, recipient)
	}
	c.exec(`INSERT INTO uses VALUES (?, ?, ?, ?, ?)`, action, c.actor.ID, c.ownerID, recipient, c.stamp())
	return err
}

func withinQuota(c call, action, scope string, limit, seconds int, whose string, args ...any) error {
	if limit == 0 {
		return nil
	}
	start := c.ago(time.Duration(seconds) * time.Second)
	// There is room once the limit-th newest use has left the window.
	blocking, full := first(c.store, value[int64], `SELECT at FROM uses WHERE `+whose+` AND action = ? AND at > ? ORDER BY at DESC LIMIT 1 OFFSET ?`,
		append(args, action, start, limit-1)...)
	if !full {
		return nil
	}
	wait := min(wholeSeconds(time.Duration(blocking-start)), seconds)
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

func wholeSeconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

// roomFor refuses one more of something that has a capacity.
func roomFor(have, limit int, code, what string) error {
	if limit == 0 || have < limit {
		return nil
	}
	return refuse(http.StatusConflict, code, fmt.Sprintf("the limit of %d %s is reached", limit, what)).with(map[string]int{"limit": limit})
}
