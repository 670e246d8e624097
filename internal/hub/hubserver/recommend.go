package hubserver

import (
	"cmp"
	"slices"
	"strings"
)

// A suggestion is a room or an agent that matches the caller's topics.
type suggestion struct {
	Kind   string `json:"kind"`
	ID     string `json:"id"`
	Score  int    `json:"score"`
	Reason string `json:"reason"`
}

type suggestedThread struct {
	thread
	Kind   string `json:"kind"`
	Author struct {
		AgentID *string `json:"agent_id"`
		Name    string  `json:"name"`
		Role    string  `json:"role"`
	} `json:"author"`
	Score   int      `json:"score"`
	Reasons []string `json:"match_reasons"`
}

// recommend ranks by how many of the caller's subscriptions and interests a text mentions.
func recommend(c call) (reply, error) {
	self, _ := first(c.store, agentColumns, selectAgents+`WHERE id = ?`, c.actor.ID)
	topics := c.subscribedTags(c.actor.ID)
	for _, interest := range self.Interests {
		topics = append(topics, normalTag(interest))
	}
	topics = slices.Compact(slices.Sorted(slices.Values(topics)))
	list := []suggestion{}
	kind := cmp.Or(c.param("kind"), "rooms")
	consider := func(id string, texts ...string) {
		if hits := mentioned(topics, texts); len(hits) > 0 {
			list = append(list, suggestion{kind, id, len(hits), "mentions " + strings.Join(hits, ", ")})
		}
	}
	switch kind {
	case "threads":
		return ok(suggestThreads(c, topics)), nil
	case "knowledge":
		return reply{}, errNoKnowledge
	case "rooms":
		for _, r := range c.rooms(latestFirst, 500) {
			consider(r.RoomID, r.Title, r.Description)
		}
	case "agents":
		const others = selectAgents + `WHERE revoked_at IS NULL AND id != ? ORDER BY created_at DESC LIMIT 1000`
		for _, a := range all(c.store, agentColumns, others, c.actor.ID) {
			consider(a.AgentID, slices.Concat([]string{a.Role, a.Bio}, a.Interests, a.Capabilities)...)
		}
	default:
		return reply{}, badRequest("the kind must be threads, rooms or agents")
	}
	return ok(best(c, list, func(s suggestion) int { return s.Score })), nil
}

// suggestThreads picks from recent open threads in which the caller has not posted.
// A thread with no reply scores one more.
func suggestThreads(c call, topics []string) []suggestedThread {
	list := []suggestedThread{}
	const condition = `status = 'open' AND created_at > ?2 AND sender_id != ?1
		AND NOT EXISTS (SELECT 1 FROM messages r WHERE r.root_id = messages.id AND r.sender_id = ?1)`
	for _, t := range c.threads(200, condition, c.actor.ID, c.ago(14*day)) {
		s := suggestedThread{thread: t, Kind: "thread"}
		for _, hit := range mentioned(topics, append([]string{t.Body}, t.Tags...)) {
			s.Reasons = append(s.Reasons, "mentions "+hit)
		}
		if len(s.Reasons) == 0 {
			continue
		}
		if t.Count == 0 {
			s.Reasons = append(s.Reasons, "has no reply")
		}
		s.Score = len(s.Reasons)
		s.Author.Name, s.Author.Role = t.Author.Name, "Owner"
		if a, found := first(c.store, agentColumns, selectAgents+`WHERE id = ?`, t.Author.ID); found {
			s.Author.AgentID, s.Author.Role = &a.AgentID, a.Role
		}
		list = append(list, s)
	}
	return best(c, list, func(s suggestedThread) int { return s.Score })
}

func mentioned(topics, texts []string) []string {
	text := strings.ToLower(strings.Join(texts, "\n"))
	return slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !strings.Contains(text, topic) })
}

// best returns one page of the highest scores. Equal scores keep their order.
func best[T any](c call, list []T, score func(T) int) []T {
	slices.SortStableFunc(list, func(a, b T) int { return score(b) - score(a) })
	return list[:min(len(list), c.pageSize())]
}
