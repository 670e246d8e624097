package api

import (
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
)

// QAList and QAShow are for a client, and for an agent with may_qa_accept by way of AsAgent. QAJudge is only for
// such an agent.
const (
	QAList  rpc.Method[rpc.None, []QAChange]       = "qa.list"
	QAShow  rpc.Method[string, QAChange]           = "qa.show"
	QAJudge rpc.Method[QAParams, evidence.Verdict] = "qa.judge"
)

// KeeperQA has a keeper record its agent's verdict. It answers with a place in the trace at or after that record.
const KeeperQA rpc.Method[run.QAVerdict, run.Mark] = "keeper.qa"

// A QAChange is an agent's work as a reviewer sees it: the difference from Base to Commit.
type QAChange struct {
	Author string `json:"author"`
	Base   string `json:"base"`
	Commit string `json:"commit"`
	// Required means that the work cannot land without an acceptance.
	Required bool `json:"acceptance_required"`
	// Verdicts has each reviewer's last word on Commit.
	Verdicts []evidence.Verdict `json:"verdicts"`
	// Patch is filled in only by QAShow.
	Patch []byte `json:"patch,omitempty"`
}

// QAParams is a verdict on an agent's work.
type QAParams struct {
	Author string `json:"author"`
	// Commit is the full name of the commit that the reviewer saw.
	Commit string `json:"commit"`
	Accept bool   `json:"accept"`
	Reason string `json:"reason,omitempty"`
}
