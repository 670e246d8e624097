package metrics

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// Text returns the metrics of these agents. Only the agents in usage get CPU, memory and process metrics.
func Text(agents []run.Status, usage []api.Use) string {
	var p page
	agents = slices.DeleteFunc(slices.Clone(agents), func(st run.Status) bool { return st.State == lifecycle.Queued })
	p.family("agents", "gauge", "Agents in each state.")
	for _, state := range lifecycle.States {
		var n float64
		for _, st := range agents {
			n += oneIf(st.State == state)
		}
		p.sample(n, "state", string(state))
	}
	p.ofRuns(agents)
	p.ofProcesses(usage)
	return p.String()
}

func (p *page) ofRuns(agents []run.Status) {
	each := func(name, kind, help string, samples func(run.Status)) {
		p.family("agent_"+name, kind, help)
		for _, st := range agents {
			p.agent = st.Name
			samples(st)
		}
	}
	each("info", "gauge", "What an agent's current run is.", func(st run.Status) {
		level := ""
		if st.Sandbox != nil {
			level = st.Sandbox.Level.String()
		}
		p.sample(1, "role", st.Role, "harness", st.Harness, "substrate", st.Substrate, "tier", strconv.Itoa(st.Tier),
			"sandbox", level)
	})
	each("state", "gauge", "1 for the state that an agent is in.", func(st run.Status) {
		for _, state := range lifecycle.States {
			p.sample(oneIf(st.State == state), "state", string(state))
		}
	})
	each("state_since_timestamp_seconds", "gauge", "When it entered that state.", func(st run.Status) {
		p.sample(float64(st.Since.Unix()))
	})
	each("needs_person", "gauge", "1 if it waits for an operator, or has failed.", func(st run.Status) {
		p.sample(oneIf(notify.NeedsPerson(st)))
	})
	each("ended", "gauge", "1 for the reason why its run ended.", func(st run.Status) {
		if st.State == lifecycle.Ended {
			p.sample(1, "reason", string(st.EndReason))
		}
	})
	each("crash_loop", "gauge", "1 if its restart policy has given up.", func(st run.Status) {
		p.sample(oneIf(st.CrashLoop))
	})
	each("restarts_total", "counter", "Its runs after the first.", func(st run.Status) {
		p.sample(float64(st.Generation - 1))
	})
	each("session_open", "gauge", "1 if the hub has confirmed its session.", func(st run.Status) {
		p.sample(oneIf(st.SessionState == run.SessionOpen))
	})
	each("tokens_total", "counter", "Tokens since an operator last started it.", func(st run.Status) {
		p.sample(float64(st.Tokens.Input), "direction", "input")
		p.sample(float64(st.Tokens.Output), "direction", "output")
	})
	each("cost_usd_total", "counter", "Their cost in dollars, if it is known.", func(st run.Status) {
		if st.CostUSD != nil {
			p.sample(*st.CostUSD, "source", map[bool]string{false: "counted", true: "reported"}[st.CostReported])
		}
	})
	each("cost_unknown", "gauge", "1 if it has used a model whose price is not known.", func(st run.Status) {
		p.sample(oneIf(st.CostUSD == nil && (len(st.Usage) > 0 || st.Tokens != run.Usage{})))
	})
	each("usd_budget", "gauge", "The most dollars that it may spend.", func(st run.Status) {
		if st.Budget.USD > 0 {
			p.sample(st.Budget.USD)
		}
	})
	each("token_budget", "gauge", "The most tokens that it may use.", func(st run.Status) {
		if st.Budget.Tokens > 0 {
			p.sample(float64(st.Budget.Tokens))
		}
	})
}

func (p *page) ofProcesses(usage []api.Use) {
	usage = slices.SortedFunc(slices.Values(usage), func(a, b api.Use) int { return cmp.Compare(a.Name, b.Name) })
	each := func(name, kind, help string, value func(api.Use) float64) {
		p.family("agent_"+name, kind, help)
		for _, u := range usage {
			p.agent = u.Name
			p.sample(value(u))
		}
	}
	each("cpu_seconds_total", "counter", "CPU time of its run's processes.", func(u api.Use) float64 {
		return u.CPU.Seconds()
	})
	each("resident_memory_bytes", "gauge", "Resident memory of its processes, added up.", func(u api.Use) float64 {
		return float64(u.Memory)
	})
	each("processes", "gauge", "Its processes.", func(u api.Use) float64 { return float64(u.Processes) })
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// page writes samples of its current family, and of its current agent if it has one.
type page struct {
	strings.Builder
	name, agent string
}

func (p *page) family(name, kind, help string) {
	p.name = "belay_" + name
	p.agent = ""
	fmt.Fprintf(p, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", p.name, help, kind)
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// sample writes one sample. labels holds pairs of a name and a value.
func (p *page) sample(value float64, labels ...string) {
	if p.agent != "" {
		labels = append([]string{"agent", p.agent}, labels...)
	}
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+labelEscapes.Replace(scrub.Text(pair[1]))+`"`)
	}
	fmt.Fprintf(p, "%s{%s} %s\n", p.name, strings.Join(pairs, ","), strconv.FormatFloat(value, 'f', -1, 64))
}
