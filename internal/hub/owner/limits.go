package owner

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/olimpyx"
)

const freeAPlace = "see belay owner agents, and revoke one"

// capacityAdvice says what to do about each capacity that a hub can refuse with.
var capacityAdvice = map[string]string{
	"agent_limit_reached":            freeAPlace,
	"enrollment_token_limit_reached": "failed enrolments have left tokens, which lapse in 15 minutes",
	"assignee_at_capacity":           "wait until the agent finishes a task, or cancel one with belay owner task cancel",
}

// quotaAdvice names the quota that a 429 is about, if its details do, and says when to try again.
func quotaAdvice(p olimpyx.Problem, retryAfter string) string {
	var quota struct {
		Action  string `json:"action"`
		Scope   string `json:"scope"`
		Limit   int    `json:"limit"`
		Seconds int    `json:"window_sec"`
	}
	advice := "try again in " + retryAfter + " s"
	if json.Unmarshal(p.Details, &quota) != nil || quota.Limit == 0 {
		return advice
	}
	window := time.Duration(quota.Seconds) * time.Second
	return fmt.Sprintf("the quota %.40s is %d in %g h for each %.40s; %s",
		quota.Action, quota.Limit, window.Hours(), quota.Scope, advice)
}

// checkRoomForAgent checks the limit on agents before an enrolment token is requested. A real server allows
// five unused tokens, so five refused enrolments would block the next for 15 minutes, even if there were room.
func (c *Client) checkRoomForAgent(ctx context.Context, agents []olimpyx.OwnedAgent) error {
	type limits struct {
		Capacity struct {
			Agents int `json:"agents_per_owner"`
		} `json:"capacity"`
	}
	known, _ := get[limits](ctx, c, "/v1/limits") // without an answer, the enrolment itself will tell
	active := 0
	for _, a := range agents {
		if !a.Revoked && !a.Unlinked {
			active++
		}
	}
	if most := known.Capacity.Agents; most > 0 && active >= most {
		return hint.With(fmt.Errorf("%s allows an owner %d agents, and you have %d", c, most, active), freeAPlace)
	}
	return nil
}
