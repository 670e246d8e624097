package feed

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/trace"
)

const maxText = 300

// Text puts a record into one line that is safe to print.
func Text(r trace.Record) string {
	text := ""
	if e, err := run.Decode(r.Kind, r.Data); err == nil {
		text = words(e)
	}
	if text == "" {
		text = r.Kind + " " + strings.TrimPrefix(string(r.Data), "{}")
	}
	return scrub.Line(text, maxText)
}

// with adds a detail, if there is one.
func with(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + ": " + detail
}

func words(e run.Event) string {
	switch e := e.(type) {
	case *run.Created:
		by := "the restart policy"
		if e.Operator {
			by = "an operator"
		}
		return fmt.Sprintf("created by %s: %s on %s", by, e.Harness, e.Substrate.Substrate)
	case *run.TurnStarted:
		return fmt.Sprintf("turn %d started", e.Turn)
	case *run.TurnPrompt:
		return fmt.Sprintf("turn %d was asked: %.*s", e.Turn, maxText, strings.Join(strings.Fields(e.Text), " "))
	case *run.TurnAnswer:
		return fmt.Sprintf("turn %d answered with %d bytes", e.Turn, len(e.Text))
	case *run.TurnEnded:
		return with(fmt.Sprintf("turn %d ended: %s", e.Turn, e.Outcome), e.Detail)
	case *run.TurnClosed:
		if e.Again {
			return fmt.Sprintf("turn %d closed, and another attempt follows", e.Turn)
		}
		return fmt.Sprintf("turn %d closed", e.Turn)
	case *run.CheckSet, *run.CheckStarted, *run.CheckOutput, *run.Checked:
		return fmt.Sprint(e)
	case *run.Pruned:
		return fmt.Sprintf("records %d to %d have been pruned", e.Gap.After.Seq+1, e.Gap.Through.Seq)
	case *run.Opened:
		return with("pane opened", e.Pane.Locator)
	case *run.KeeperStarted:
		return fmt.Sprintf("keeper %d took over", e.Keeper.PID)
	case *run.Sandboxed:
		return "sandbox stands at level " + e.Report.Level.String()
	case *run.LimitsSet:
		return "limits set"
	case *run.Baseline:
		return with("git state noted", e.Head[:min(len(e.Head), 7)])
	case *run.WorkBrought:
		return e.String()
	case *run.QAVerdict:
		return with(e.String(), e.Reason)
	case *run.Undoing:
		return "an undo has begun"
	case *run.Undone:
		return e.String()
	case *run.Reached:
		return "reached " + e.Target
	case *run.FilesChanged:
		return e.String()
	case *run.Session:
		return with(with("hub session "+string(e.State), string(e.Signal)), e.Why)
	case *run.Launched:
		return fmt.Sprintf("launched as process %d", e.Agent.PID)
	case *run.Observed:
		if e.Interrupted {
			return string(e.State) + " (interrupted)"
		}
		if e.Inferred {
			return string(e.State) + " (inferred)"
		}
		return with(string(e.State), e.Detail)
	case *run.Conversation:
		return "conversation " + e.ID
	case *run.Briefed:
		return "boot prompt on its way"
	case *run.BriefingConfirmed:
		return "returned the nonce of its instructions"
	case *run.Sending:
		return fmt.Sprintf("typing a prompt of %d bytes", e.Bytes)
	case *run.Delivered:
		return with("prompt "+strings.ReplaceAll(string(e.Verdict), "_", " "), e.Reason)
	case *run.KeysSent:
		return fmt.Sprintf("keys pressed: %d", e.Keys)
	case *run.Controlled:
		return with(fmt.Sprintf("action %s %s", e.Action, e.Outcome), e.Reason)
	case *run.Refused:
		return with("refused a connection to "+e.Target, e.Why)
	case *run.CredentialSent:
		return "sent the credential " + e.Name + " to " + e.Origin
	case *run.SSHAgentUsed:
		return e.String()
	case *run.GitConfigSaved:
		return with("saved to "+e.Path, strings.Join(e.Keys, ", "))
	case *run.LeftOut:
		return with("left out "+e.Subject, e.Reason)
	case *run.Allowed:
		return with("an operator allowed "+e.Rule.String(), e.File)
	case *run.Asked:
		return "asks to reach " + e.Rule
	case *run.Answered:
		return with("no longer asks to reach "+e.Rule, strings.ReplaceAll(string(e.Answer), "_", " "))
	case *run.TokensUsed:
		total := fmt.Sprintf("tokens so far: %d in, %d out", e.Input, e.Output)
		if usd := e.Call.Cost(); usd != nil {
			return total + "; this call cost " + run.FormatUSD(usd)
		}
		return total
	case *run.UsageReported:
		total := e.Charges.Total()
		return fmt.Sprintf("reports %d tokens in, %d out; cost %s",
			total.Input, total.Output, run.FormatUSD(e.Charges.Cost()))
	case *run.CallCounts:
		refused := 0
		for _, n := range e.Refused {
			refused += n
		}
		return fmt.Sprintf("hub messages so far: %d; refused calls: %d", e.Messages, refused)
	case *run.PolicyChanged:
		return with(fmt.Sprintf("policy edited (%d in force, %d wait for consent)", len(e.Changed), len(e.Wider)), e.Error)
	case *run.Halted:
		return fmt.Sprintf("cut off by %s while %s", e.Signal, e.State)
	case *run.Stopping:
		return with(fmt.Sprintf("stopping (%s)", e.Reason), e.Why)
	case *run.Ended:
		if e.ExitCode == nil {
			return with(fmt.Sprintf("ended (%s)", e.Reason), e.Error)
		}
		return with(fmt.Sprintf("ended (%s, code %d)", e.Reason, *e.ExitCode), e.Error)
	case *run.PortOpened:
		return "published port " + e.String()
	case *run.PortClosed:
		return "lost the link for port " + e.String()
	case *run.ExecStarted:
		return fmt.Sprintf("exec %d: %s", e.Number, e)
	case *run.ExecEnded:
		if e.ExitCode == nil {
			return with(fmt.Sprintf("exec %d failed", e.Number), e.Error)
		}
		return fmt.Sprintf("exec %d ended (code %d)", e.Number, *e.ExitCode)
	case *run.Held:
		return "held: no restart follows"
	}
	return ""
}
