package reported

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/price"
	"github.com/belay/belay/internal/model/run"
)

// A format is where and how one CLI writes down its calls, as lines of JSON.
type format struct {
	// folder is in the agent's home.
	folder string
	// read returns the zero call for a line that is not one.
	read func(line []byte, t *transcript) call
}

var formats = map[string]format{
	"claude": {".claude/projects", readClaude},
	"codex":  {".codex/sessions", readCodex},
	"gemini": {".gemini/tmp", readGemini},
	"pi":     {".pi/agent/sessions", readPi},
	// opencode keeps a database. The plugin in its profile writes each finished message here.
	"opencode": {".local/state/opencode/belay-usage", readOpencode},
}

// A call is one reply of a model.
type call struct {
	id string
	at time.Time
	run.Charge
}

const (
	maxID     = 200
	maxTokens = 1 << 32
	maxUSD    = 1e6
)

// parse refuses a call whose figures cannot be true.
func (f format) parse(line []byte, t *transcript) (c call, ok bool) {
	c = f.read(line, t)
	c.Reported = true
	c.Model = run.ModelName(c.Model)
	counts := []int64{c.Input, c.CacheRead, c.CacheWrite, c.Output, c.CacheWriteHour, c.Searches}
	plausible := slices.Min(counts) >= 0 && slices.Max(counts) < maxTokens
	return c, plausible && c.id != "" && len(c.id) <= maxID && c.AllInput()+c.Output > 0
}

// decode reports whether a line has a word, and is JSON that fits. Most lines are large and have no counts.
func decode(line []byte, word string, into any) bool {
	return bytes.Contains(line, []byte(word)) && json.Unmarshal(line, into) == nil
}

// stated returns the cost that a CLI has worked out. They write 0 if they know no price.
func stated(usd float64) *float64 {
	if usd <= 0 || usd > maxUSD {
		return nil
	}
	return new(run.RoundUSD(usd))
}

// resellers maps the names that pi and opencode have for them.
var resellers = map[string]string{"openrouter": price.OpenRouter, "amazon-bedrock": price.Bedrock}

func readClaude(line []byte, _ *transcript) call {
	var entry struct {
		Timestamp time.Time
		Message   struct {
			ID, Model string
			Usage     struct {
				Input      int64 `json:"input_tokens"`
				CacheRead  int64 `json:"cache_read_input_tokens"`
				CacheWrite int64 `json:"cache_creation_input_tokens"`
				Output     int64 `json:"output_tokens"`
				Written    struct {
					Hour int64 `json:"ephemeral_1h_input_tokens"`
				} `json:"cache_creation"`
				Tools struct {
					Searches int64 `json:"web_search_requests"`
				} `json:"server_tool_use"`
				Speed string
			}
		}
	}
	if !decode(line, `"usage"`, &entry) {
		return call{}
	}
	u := entry.Message.Usage
	c := run.Charge{
		Model: entry.Message.Model, Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output,
		CacheWriteHour: u.Written.Hour, Searches: u.Tools.Searches,
	}
	if u.Speed == "fast" {
		c.Tier = u.Speed
	}
	return call{entry.Message.ID, entry.Timestamp, c}
}

// codexState is what the earlier lines of one of codex's rollouts have said.
type codexState struct {
	model string
	// hasRecords means that each call has a record of its own, which the counts after it repeat.
	hasRecords bool
}

// codexUsage includes the cache in its input, and reasoning in its output.
type codexUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cached_input_tokens"`
	CacheWrite int64 `json:"cache_write_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

func (u codexUsage) charge(model string) run.Charge {
	return run.Charge{
		Model: model, Input: u.Input - u.CacheRead - u.CacheWrite, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite,
		Output: u.Output,
	}
}

func readCodex(line []byte, t *transcript) call {
	var entry struct {
		Timestamp time.Time
		Type      string
		Payload   struct {
			Type, Model string
			ResponseID  string `json:"response_id"`
			Usage       codexUsage
			Info        struct {
				Total codexUsage `json:"total_token_usage"`
				Last  codexUsage `json:"last_token_usage"`
			}
		}
	}
	if !decode(line, "token_usage", &entry) && !decode(line, `"turn_context"`, &entry) {
		return call{}
	}
	switch p := entry.Payload; {
	case entry.Type == "turn_context":
		t.model = run.ModelName(p.Model)
	case entry.Type == "token_usage_record":
		t.hasRecords = true
		return call{p.ResponseID, entry.Timestamp, p.Usage.charge(cmp.Or(p.Model, t.model))}
	case p.Type == "token_count" && !t.hasRecords: // it comes again, with the same total, when a rate limit changes
		return call{fmt.Sprint(p.Info.Total, p.Info.Last), entry.Timestamp, p.Info.Last.charge(t.model)}
	}
	return call{}
}

func readGemini(line []byte, _ *transcript) call {
	var entry struct {
		ID, Model string
		Timestamp time.Time
		Tokens    struct{ Input, Output, Cached, Thoughts, Tool int64 }
	}
	if !decode(line, `"tokens"`, &entry) {
		return call{}
	}
	u := entry.Tokens
	return call{entry.ID, entry.Timestamp, run.Charge{
		Model: entry.Model, Input: u.Input + u.Tool - u.Cached, CacheRead: u.Cached, Output: u.Output + u.Thoughts,
	}}
}

func readPi(line []byte, _ *transcript) call {
	var entry struct {
		ID        string
		Timestamp time.Time
		Message   struct {
			Provider, Model string
			Usage           struct {
				Input, Output, CacheRead, CacheWrite int64
				Cost                                 struct{ Total float64 }
			}
		}
	}
	if !decode(line, `"usage"`, &entry) {
		return call{}
	}
	m, u := entry.Message, entry.Message.Usage
	return call{entry.ID, entry.Timestamp, run.Charge{
		Model: m.Model, Input: u.Input, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Output: u.Output,
		USD: stated(u.Cost.Total), Provider: resellers[m.Provider],
	}}
}

func readOpencode(line []byte, _ *transcript) call {
	var m struct {
		ID, ModelID, ProviderID string
		Cost                    float64
		Time                    struct{ Completed int64 }
		Tokens                  struct {
			Input, Output, Reasoning int64
			Cache                    struct{ Read, Write int64 }
		}
	}
	if !decode(line, `"tokens"`, &m) {
		return call{}
	}
	u := m.Tokens
	return call{m.ID, time.UnixMilli(m.Time.Completed), run.Charge{
		Model: m.ModelID, Input: u.Input, CacheRead: u.Cache.Read, CacheWrite: u.Cache.Write, Output: u.Output + u.Reasoning,
		USD: stated(m.Cost), Provider: resellers[m.ProviderID],
	}}
}
