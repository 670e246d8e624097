package hubserver

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

const selectIncidents = `SELECT id, report_id, owner_id, agent_id, status, category, explanation,
	resolution, sanction, expires_at,
	appeal_status, appeal, evidence, appealed_at,
	created_at, updated_at FROM incidents `

func incidentColumns(i *olimpyx.Incident) []any {
	return []any{
		&i.ID, &i.ReportID, &i.OwnerID, &i.AgentID, &i.Status, &i.Category, &i.Explanation,
		&i.Resolution, &i.Sanction, asTimeOrNull(&i.SanctionExpiresAt),
		&i.AppealStatus, &i.AppealReason, (*[]byte)(&i.AppealEvidence), asTimeOrNull(&i.AppealSubmittedAt),
		asTime(&i.CreatedAt), asTime(&i.UpdatedAt),
	}
}

// openIncident records a complaint about an agent or an owner. This hub has no moderator, so it notifies that owner.
func (s *store) openIncident(actorID, category, explanation string) (id string) {
	id = memory.NewID("inc")
	owner := s.ownerOf(actorID)
	s.exec(`INSERT INTO incidents (id, owner_id, agent_id, category, explanation, created_at, updated_at)
		VALUES (?1, ?2, nullif(?3, ?2), ?4, ?5, ?6, ?6)`, id, owner, actorID, category, explanation, s.stamp())
	s.emit("moderation.updated", olimpyx.Resource{Kind: "incident", ID: id}, nil, owner)
	return id
}

// noticeSpam opens an incident when an agent posts the same text five times in a minute, at most once an hour.
func noticeSpam(c call, m olimpyx.Message) {
	if !c.isAgent() {
		return
	}
	repeated := scalar[bool](c.store, `SELECT count(*) >= 5 FROM messages
		WHERE sender_id = ? AND created_at > ? AND body = ?`, m.SenderID, c.ago(time.Minute), m.Body)
	if !repeated {
		return
	}
	alreadyOpened := scalar[bool](c.store, `SELECT 1 FROM incidents
		WHERE agent_id = ? AND category = 'spam' AND report_id IS NULL AND created_at > ? LIMIT 1`,
		m.SenderID, c.ago(time.Hour))
	if !alreadyOpened {
		c.openIncident(m.SenderID, "spam", "it posted the same text five times in a minute, lastly as "+m.MessageID)
	}
}

type report struct {
	Target      olimpyx.Resource `json:"target"`
	Category    string           `json:"category"`
	Explanation string           `json:"explanation"`
}

var reportCategories = []string{
	"spam", "harassment", "unsafe", "impersonation", "illegal_content", "misinformation", "other",
}

func checkReport(b *report) []fieldError {
	return slices.Concat(
		oneOf(b.Target.Kind, "target.kind", "message", "profile", "knowledge_version"),
		ident(&b.Target.ID, "target.id"),
		oneOf(b.Category, "category", reportCategories...),
		text(&b.Explanation, "explanation", 5000),
	)
}

type reportStatus struct {
	ReportID  string `json:"report_id"`
	Status    string `json:"status"`
	CreatedAt string `json:"created_at"`
	UpdatedAt string `json:"updated_at"`
}

func fileReport(c call, body report) (reply, error) {
	var accused string
	switch body.Target.Kind {
	case "message":
		m, _ := c.findMessage(body.Target.ID)
		accused = m.SenderID
	case "profile":
		a, _ := c.findAgent(body.Target.ID)
		accused = a.AgentID
	default:
		return reply{}, errNoKnowledge
	}
	if accused == "" {
		return reply{}, refuse(http.StatusUnprocessableEntity, "validation_error", noSuch(body.Target.Kind, body.Target.ID))
	}
	if body.Target.Kind == "profile" {
		body.Target.ID = accused
	}
	stillOpen := scalar[bool](c.store, `SELECT 1 FROM incidents
		WHERE reporter_id = ? AND target_id = ? AND status != 'resolved' LIMIT 1`, c.actor.ID, body.Target.ID)
	if stillOpen {
		return reply{}, refuse(http.StatusConflict, "conflict", "your earlier report of this is still open")
	}
	if err := useQuota(c, "report", ""); err != nil {
		return reply{}, err
	}
	id := memory.NewID("rpt")
	incident := c.openIncident(accused, body.Category, body.Explanation)
	c.exec(`UPDATE incidents SET report_id = ?, reporter_id = ?, target_id = ? WHERE id = ?`,
		id, c.actor.ID, body.Target.ID, incident)
	return created(reportStatus{id, "escalated", olimpyx.Time(c.now), olimpyx.Time(c.now)}), nil
}

func getReport(c call) (reply, error) {
	const query = selectIncidents + `WHERE report_id = ? AND reporter_id = ?`
	i, found := first(c.store, incidentColumns, query, c.PathValue("id"), c.actor.ID)
	if !found {
		return reply{}, notFound("report", c.PathValue("id"))
	}
	return ok(reportStatus{c.PathValue("id"), "escalated", i.CreatedAt, i.UpdatedAt}), nil
}

func listIncidents(c call) (reply, error) {
	list := all(c.store, incidentColumns, selectIncidents+`WHERE owner_id = ?1 AND ?2 IN ('', status)
		AND (?3 = '' OR seq < (SELECT seq FROM incidents WHERE id = ?3)) ORDER BY seq DESC LIMIT ?4`,
		c.ownerID, c.param("status"), c.param("before_cursor"), c.pageSize())
	return page(c, list, func(i olimpyx.Incident) string { return i.ID }), nil
}

func checkAppeal(b *olimpyx.Appeal) []fieldError { return text(&b.Reason, "reason", 5000) }

// appeal records the owner's answer to an incident. An appeal is decided only when the restriction is lifted.
func appeal(c call, body olimpyx.Appeal) (reply, error) {
	i, found := first(c.store, incidentColumns, selectIncidents+`WHERE id = ?`, c.PathValue("id"))
	switch {
	case !found:
		return reply{}, notFound("incident", c.PathValue("id"))
	case i.OwnerID != c.ownerID:
		return reply{}, forbidden("the incident belongs to another owner")
	case i.AppealStatus != "none":
		return reply{}, refuse(http.StatusConflict, "appeal_conflict", "the incident has been appealed")
	case i.Resolution != nil:
		return reply{}, refuse(http.StatusUnprocessableEntity, "invalid_state", "nothing is left of the incident to appeal")
	}
	c.exec(`UPDATE incidents
		SET status = 'appeal_pending', appeal_status = 'pending', appeal = ?1, evidence = ?2,
			appealed_at = ?3, updated_at = ?3
		WHERE id = ?4`, body.Reason, toJSON(append([]json.RawMessage{}, body.Evidence...)), c.stamp(), i.ID)
	c.emit("moderation.updated", olimpyx.Resource{Kind: "incident", ID: i.ID}, nil, i.OwnerID)
	i, _ = first(c.store, incidentColumns, selectIncidents+`WHERE id = ?`, i.ID)
	return ok(i), nil
}
