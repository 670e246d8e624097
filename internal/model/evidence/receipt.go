package evidence

import (
	"reflect"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Fixed values in receipts.
const (
	Version     = 1
	BootKind    = "boot"
	ClosingKind = "closing"
	// Unavailable is what the Sentinel Coordination Protocol writes for a missing value.
	Unavailable = "unavailable"
)

// Source says how belay knows the value of a receipt's field. Each field gives its source in a "by" tag.
type Source string

// The sources.
const (
	// Observed was seen by belay, from outside the sandbox.
	Observed Source = "observed"
	// Assigned was decided by the operator, or by belay.
	Assigned Source = "assigned"
	// Claimed was reported by the agent.
	Claimed Source = "claimed"
)

// Provenance returns the source of each field of a receipt, keyed by the field's JSON name.
func Provenance[T Boot | Closing]() map[string]Source {
	sources := map[string]Source{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if by := field.Tag.Get("by"); by != "" {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			sources[name] = Source(by)
		}
	}
	return sources
}

// Header holds the first fields of both kinds of receipt.
type Header struct {
	Kind    string    `json:"receipt" by:"assigned"`
	Version int       `json:"version" by:"assigned"`
	Time    time.Time `json:"time" by:"observed"`
	// Trace is the last trace record that the receipt covers.
	Trace run.Mark `json:"trace" by:"observed"`
}

// Launch holds the facts of a run's start. Both kinds of receipt include it.
type Launch struct {
	Agent      string    `json:"agent" by:"assigned"`
	Generation int       `json:"generation" by:"assigned"`
	RunID      string    `json:"run_id" by:"assigned"`
	Host       string    `json:"host" by:"observed"`
	StartedAt  time.Time `json:"started_at" by:"observed"`
	PID        int       `json:"pid" by:"observed"`

	Role         string   `json:"role" by:"assigned"`
	ReportsTo    string   `json:"reports_to" by:"assigned"`
	Task         string   `json:"current_task" by:"assigned"`
	MayImplement bool     `json:"may_implement" by:"assigned"`
	MayQAAccept  bool     `json:"may_qa_accept" by:"assigned"`
	WriteScope   []string `json:"write_scope" by:"assigned"`

	Dir    string `json:"cwd" by:"observed"`
	Branch string `json:"branch" by:"observed"`
	Head   string `json:"head_sha,omitempty" by:"observed"`

	Harness          string `json:"model_harness" by:"assigned"`
	Executable       string `json:"executable" by:"observed"`
	ExecutableSHA256 string `json:"executable_sha256" by:"observed"`
	RecipeSHA256     string `json:"recipe_sha256" by:"observed"`
	PolicySHA256     string `json:"policy_sha256" by:"observed"`
	PromptSHA256     string `json:"boot_prompt_sha256,omitempty" by:"observed"`
	// Prompt is the verdict on the boot prompt.
	Prompt run.Verdict `json:"boot_prompt,omitempty" by:"observed"`
	Uptake run.Uptake  `json:"uptake,omitempty" by:"observed"`

	Substrate        string `json:"substrate" by:"observed"`
	SubstrateVersion string `json:"substrate_version,omitempty" by:"observed"`
	Tier             int    `json:"tier" by:"observed"`
	Governed         bool   `json:"governed" by:"observed"`
	// Capabilities are what the substrate provides, and decide the tier. KeeperCapabilities do not affect the
	// tier.
	Capabilities       adapters.Capabilities `json:"capabilities" by:"observed"`
	KeeperCapabilities adapters.Capabilities `json:"keeper_capabilities" by:"assigned"`

	// Sandbox is nil if the launch failed before the sandbox was built.
	Sandbox   *Sandbox `json:"sandbox" by:"observed"`
	SessionID string   `json:"session_id" by:"observed"`
	// Keys are the model keys, by variable, each with who held it and where it was sent.
	Keys []spec.Key `json:"keys,omitempty" by:"assigned"`
	// Login names the harness whose shared login it had, and CLIConfig the one whose set-up it got from the operator.
	Login     string `json:"login,omitempty" by:"assigned"`
	CLIConfig string `json:"cli_config,omitempty" by:"assigned"`
	// SSHAgent means that its policy lent it the operator's ssh agent.
	SSHAgent bool `json:"ssh_agent,omitempty" by:"assigned"`
	// Credentials are those of its policy at the launch.
	Credentials []Credential `json:"credentials,omitempty" by:"assigned"`
	// KeeperSettings are the base URLs, proxies and certificates that the keeper used, without any secret.
	KeeperSettings map[string]string `json:"keeper_settings,omitempty" by:"assigned"`
	// Waivers are the pre-launch checks that failed and were waived. Warnings are those that only warned.
	Waivers  []run.Check `json:"waivers" by:"assigned"`
	Warnings []run.Check `json:"warnings,omitempty" by:"observed"`
}

// Report gives the embedded field of Sandbox its released name.
type Report = run.SandboxReport

// Sandbox is the confinement as it was enforced.
type Sandbox struct {
	Report
	// Write and Network are what it was built to allow. "*" is an open network.
	Write   []string `json:"write"`
	Network []string `json:"network"`
	// Tools are those whose settings the agent got from the operator.
	Tools []string `json:"tools,omitempty"`
	// Memory and Processes each give a limit and the mechanism that enforces it.
	Memory    run.Limit `json:"memory,omitzero"`
	Processes run.Limit `json:"processes,omitzero"`
	// Strays is how processes are found if keeper and init both die: pid_namespace or sweep.
	Strays string `json:"strays"`
}

// Boot is the receipt that a run with a pane gets when it has started. It is also a valid boot receipt of the
// Sentinel Coordination Protocol.
type Boot struct {
	Header
	Launch
	Team           string `json:"team" by:"assigned"`
	AuthorityLayer string `json:"authority_layer" by:"assigned"`
	PermissionMode string `json:"permission_mode" by:"observed"`
	Locator        string `json:"terminal_locator" by:"observed"`
	EvidencePath   string `json:"evidence_path" by:"assigned"`
	// The protocol requires these four fields for every team except A.
	StaffedBy     string `json:"staffed_by,omitempty" by:"assigned"`
	ParentSurface string `json:"parent_surface_ref,omitempty" by:"observed"`
	TeamLetter    string `json:"team_letter,omitempty" by:"assigned"`
	Column        *int   `json:"column_index,omitempty" by:"assigned"`

	// State is the agent's first state, and Dialog is the kind of dialog that blocks it, if any. Their source is
	// Claimed if they come from a report by the harness.
	State          lifecycle.State `json:"state" by:"observed"`
	Dialog         string          `json:"dialog,omitempty" by:"observed"`
	LifecycleState string          `json:"lifecycle_state,omitempty" by:"observed"`

	Provenance map[string]Source `json:"provenance"`
	Seal
}

// Tally counts what a run has done so far.
type Tally struct {
	// Deliveries counts prompts by verdict.
	Deliveries map[run.Verdict]int `json:"deliveries" by:"observed"`
	// Tokens counts this run only, as model APIs reported it.
	Tokens run.Usage       `json:"tokens" by:"observed"`
	Budget policies.Budget `json:"budget" by:"assigned"`
	// Usage is the same by model, and CostUSD is what it cost, if every price is known.
	Usage   run.Spend `json:"usage,omitempty" by:"observed"`
	CostUSD *float64  `json:"cost_usd,omitempty" by:"observed"`
	// ReportedUsage has the agent's own figures, for calls that belay could not count.
	ReportedUsage run.Spend `json:"reported_usage,omitempty" by:"claimed"`
	// Messages counts posts to the hub. SessionSeconds is how long the session was open.
	Messages       int     `json:"messages" by:"observed"`
	SessionSeconds float64 `json:"session_seconds" by:"observed"`
	// Refusals are refused connections, and RefusedCalls are refused calls to the hub. A count above 16 may be too
	// low.
	Refusals     []run.Refused  `json:"refusals" by:"observed"`
	RefusedCalls map[string]int `json:"refused_calls,omitempty" by:"observed"`
	// Execs are the first of ExecCount commands that the operator ran in the sandbox. Ports were published.
	Execs     []run.Exec `json:"execs,omitempty" by:"observed"`
	ExecCount int        `json:"exec_count,omitempty" by:"observed"`
	Ports     []run.Port `json:"ports,omitempty" by:"observed"`
	// Allowed are the hosts that the operator allowed with belay allow, during the run or before its restart.
	Allowed []run.Allowed `json:"allowed,omitempty" by:"assigned"`
	// CredentialsSent lists each origin that a credential's secret went to.
	CredentialsSent []run.CredentialSent `json:"credentials_sent,omitempty" by:"observed"`
}

// Closing is the receipt that a run gets when it has ended.
type Closing struct {
	Header
	Launch
	EndReason lifecycle.Reason `json:"end_reason" by:"observed"`
	// Outcome is missing from the receipts of earlier versions.
	Outcome run.Outcome `json:"outcome,omitempty" by:"observed"`
	// ExitCode is AgentExitCode, except that it is never 0 for a run that did not go well.
	ExitCode      *int    `json:"exit_code" by:"observed"`
	AgentExitCode *int    `json:"agent_exit_code,omitempty" by:"observed"`
	Error         string  `json:"error,omitempty" by:"observed"`
	Seconds       float64 `json:"duration_seconds" by:"observed"`
	// FoundAt is set if the run was found dead. Its time and duration then end at its last sign of life.
	FoundAt time.Time `json:"found_at,omitzero" by:"observed"`
	// LastState is what the agent was doing when the run began to end.
	LastState  lifecycle.State `json:"last_state" by:"observed"`
	LastDetail string          `json:"last_detail,omitempty" by:"observed"`
	Tally

	TreeGone     bool             `json:"tree_gone" by:"observed"`
	SessionState run.SessionState `json:"session_state,omitempty" by:"observed"`
	HubConfirmed bool             `json:"hub_confirmed" by:"observed"`
	StopSignal   lifecycle.Reason `json:"stop_signal,omitempty" by:"observed"`

	// Changes are those of the whole run. If they are not known, ChangesError may say why.
	Changes      *run.Changes `json:"changes,omitempty" by:"observed"`
	ChangesError string       `json:"changes_error,omitempty" by:"observed"`
	// Commits are the newest that the run added to the branch which it ended on, newest first.
	Commits []string `json:"commits,omitempty" by:"observed"`

	// Check is the operator's check of the last turn, without its output.
	Check *run.TurnCheck `json:"check,omitempty" by:"observed"`

	Artifacts []Artifact `json:"artifacts" by:"observed"`
	// OutsideScope lists the first of OutsideCount changes, and OutsideError says why there may be more.
	OutsideScope []run.FileChange `json:"changed_outside_scope" by:"observed"`
	OutsideCount int              `json:"changed_outside_scope_count" by:"observed"`
	OutsideError string           `json:"changed_outside_scope_error,omitempty" by:"observed"`
	GitChanged   []string         `json:"git_changed,omitempty" by:"observed"`
	// ToolFiles are the changes to what the operator's tools execute or obey.
	ToolFiles run.ToolFilesReport `json:"tool_files,omitzero" by:"observed"`

	// Recordings are keyed by their paths in the run's folder.
	Recordings map[string]nolink.Digest `json:"recordings" by:"observed"`
	// BootSignature is the signature of the run's boot receipt, if it has one.
	BootSignature []byte `json:"boot_signature,omitempty" by:"observed"`

	Provenance map[string]Source `json:"provenance"`
	Seal
}

// An Artifact describes a declared file as it was when the run ended. Skipped says why it was not kept.
type Artifact struct {
	// Path is relative to the agent's directory. For a pattern that matched nothing, it is the pattern.
	Path    string `json:"path"`
	SHA256  string `json:"sha256,omitempty"`
	Size    int64  `json:"size"`
	Skipped string `json:"skipped,omitempty"`
	// Untouched means that the file was there before the agent started, and has not been written since.
	Untouched bool `json:"untouched,omitempty"`
}
