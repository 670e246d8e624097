package evidence

import (
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// A Landing is what belay saw when it put an agent's work on a branch. It is the predicate of a [Statement].
//
// It is made to be published with the repository. So it holds no prompt, answer or output, and no host name.
type Landing struct {
	Time time.Time `json:"time"`
	// Belay is the version that signed it. PublicKey is the key that it used, which proves nothing by itself.
	Belay     string    `json:"belay"`
	PublicKey PublicKey `json:"public_key"`
	// Branch is a short name, such as main.
	Branch string `json:"branch"`
	// Commit is the new commit. Its first parent is where the branch was.
	Commit  string   `json:"commit"`
	Tree    string   `json:"tree"`
	Parents []string `json:"parents"`
	// Work is the commit that was merged. It is the second parent, unless it was squashed.
	Work   string `json:"work"`
	Squash bool   `json:"squash,omitempty"`
	// AgentsCommit is the author's last commit, if the operator accepted further commits from there to Work.
	AgentsCommit string `json:"agents_commit,omitempty"`
	// AskedBy is the manager that asked for the landing. It is empty if the operator did.
	AskedBy string `json:"asked_by,omitempty"`
	// Check ran on Tree. It is nil if there was no check.
	Check      *LandingCheck `json:"check"`
	Author     Author        `json:"author"`
	Governance Governance    `json:"governance"`
}

// A LandingCheck is the operator's check of the merged tree.
type LandingCheck struct {
	Command string `json:"command"`
	// AtLanding means that the operator gave the command at the landing, and not at the launch.
	AtLanding bool `json:"given_at_landing,omitempty"`
	// Setup ran before it.
	Setup    string  `json:"setup,omitempty"`
	ExitCode int     `json:"exit_code"`
	Passed   bool    `json:"passed"`
	Seconds  float64 `json:"duration_seconds"`
	// Sandbox is the level that it ran at.
	Sandbox policies.Level `json:"sandbox,omitzero"`
	// LeftOut names the parts of the tree that the check did not have, such as a submodule.
	LeftOut []string `json:"left_out,omitempty"`
	// Edited are the files that the command names and that this landing changes.
	Edited []string `json:"edited,omitempty"`
	// PassedUnedited means that the check also passed with the branch's own version of those files.
	PassedUnedited bool `json:"passed_unedited,omitempty"`
	// EditsAccepted means that the operator accepted the changes to them.
	EditsAccepted bool `json:"edits_accepted,omitempty"`
}

// An Author is the agent that wrote a change.
type Author struct {
	Agent string `json:"agent"`
	// Runs are all that worked in its clone, oldest first.
	Runs []AuthorRun `json:"runs"`
	// EarlierRunsPruned means that runs before those were deleted, and may have worked in the clone too.
	EarlierRunsPruned bool `json:"earlier_runs_pruned,omitempty"`
	// Usage is the sum of Runs by model. CostUSD is nil unless all of the cost is known.
	Usage   run.Spend `json:"usage"`
	CostUSD *float64  `json:"cost_usd"`
}

// An AuthorRun is one run of an Author.
type AuthorRun struct {
	Generation int       `json:"generation"`
	RunID      string    `json:"run_id"`
	StartedAt  time.Time `json:"started_at"`
	// Manager is the agent that started it, if one did.
	Manager string `json:"manager,omitempty"`
	Role    string `json:"role"`
	// Outcome is empty if the run had not ended.
	Outcome          run.Outcome `json:"outcome,omitempty"`
	Harness          string      `json:"harness"`
	ExecutableSHA256 string      `json:"executable_sha256"`
	RecipeSHA256     string      `json:"recipe_sha256"`
	PolicySHA256     string      `json:"policy_sha256"`
	// Trace is the last record of its trace at the landing.
	Trace    run.Mark     `json:"trace"`
	Receipts []ReceiptRef `json:"receipts"`
	Grants   RunGrants    `json:"grants"`
	// Execs counts the commands that the operator ran in its sandbox.
	Execs int `json:"execs,omitempty"`
	// Pod is set for a run in a cluster.
	Pod *PodRef `json:"pod,omitempty"`
}

// A PodRef says where in a cluster a run was.
type PodRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Node      string `json:"node,omitempty"`
	// ReceiptKey is the key of the cluster's controller, which has signed the run's receipts.
	ReceiptKey PublicKey `json:"receipt_key"`
}

// A ReceiptRef identifies a receipt. If the receipt is signed again later, its trace still holds the record Trace.
type ReceiptRef struct {
	Kind      string   `json:"receipt"`
	Trace     run.Mark `json:"trace"`
	Signature []byte   `json:"signature"`
}

// RunGrants are the limits that a run worked under. Paths start at the top of the repository, or with "~/".
type RunGrants struct {
	// Sandbox is the level that was enforced. It is zero if the run never started.
	Sandbox policies.Level `json:"sandbox,omitzero"`
	Write   []string       `json:"write"`
	Read    []string       `json:"read"`
	// Network has every host that was allowed at any time in the run. "*" is an open network.
	Network []string `json:"network"`
	// Env and Credentials are names.
	Env         []string   `json:"env"`
	Credentials []string   `json:"credentials,omitempty"`
	Keys        []spec.Key `json:"keys,omitempty"`
	SSHAgent    bool       `json:"ssh_agent,omitempty"`
	Manage      []string   `json:"manage,omitempty"`
	MaxTokens   int64      `json:"max_tokens,omitempty"`
	MaxUSD      float64    `json:"max_usd,omitempty"`
	// WriteScope has the paths and globs of the write scope that lie in the repository.
	WriteScope []string      `json:"write_scope"`
	Land       policies.Land `json:"land,omitzero"`
}

// Governance is what the author's policy required of a landing, and what belay found.
type Governance struct {
	Required policies.Land `json:"required"`
	// WithinWriteScope is given whether or not it was required.
	WithinWriteScope bool `json:"within_write_scope"`
	// Verdicts has each reviewer's last word on this exact change.
	Verdicts []Verdict `json:"verdicts"`
}

// A Verdict is a reviewer's acceptance or rejection, with the run that gave it.
type Verdict struct {
	run.QAVerdict
	Time       time.Time `json:"time"`
	Reviewer   string    `json:"reviewer"`
	Role       string    `json:"role"`
	Generation int       `json:"generation"`
	RunID      string    `json:"run_id"`
	// Trace is a record of the reviewer's trace, at or after the verdict.
	Trace run.Mark `json:"trace"`
}

// Accepters names the reviewers that accepted the change.
func (g Governance) Accepters() (names []string) {
	for _, v := range g.Verdicts {
		if v.Accepted {
			names = append(names, v.Reviewer)
		}
	}
	return names
}

// Models names the models that the author used.
func (a Author) Models() (names []string) {
	for _, u := range a.Usage.Usage() {
		if u.Model != "" {
			names = append(names, u.Model)
		}
	}
	return names
}
