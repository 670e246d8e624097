package gateway

import (
	"cmp"
	"encoding/json"
	"strconv"
)

// A format is the way in which one API reports tokens.
type format struct {
	// usageAt lists the paths of the usage object, in a whole reply and in the events of a stream.
	usageAt []string
	// newReport returns an empty usage object.
	newReport func() report
}

// A report is an API's usage object. A stream repeats its running totals, so
// each one is decoded over the last.
type report interface {
	// bill returns at least one charge. The first is for the model that answered.
	bill() Bill
}

var (
	anthropicFormat = &format{
		usageAt:   []string{"usage", "message.usage"},
		newReport: func() report { return new(anthropicUsage) },
	}
	openAIFormat = &format{
		usageAt:   []string{"usage", "response.usage"},
		newReport: func() report { return new(openAIUsage) },
	}
	geminiFormat = &format{
		usageAt:   []string{"usageMetadata"},
		newReport: func() report { return new(geminiUsage) },
	}
	interactionFormat = &format{
		usageAt:   []string{"usage", "interaction.usage", "metadata.total_usage"},
		newReport: func() report { return new(interactionUsage) },
	}
)

// A count is a number of tokens in a reply.
type count int64

// maxCount keeps sums far from overflow.
const maxCount = 1 << 40

// parseCount returns 0 for anything but a number from 1 to maxCount.
func parseCount(text []byte) int64 {
	n, err := strconv.ParseFloat(string(text), 64)
	if err == nil && n >= 1 && n <= maxCount {
		return int64(n)
	}
	return 0
}

// UnmarshalJSON keeps the earlier count where an event has null or 0 for a field that it does not report.
func (c *count) UnmarshalJSON(text []byte) error {
	*c = cmp.Or(count(parseCount(text)), *c)
	return nil
}

// splitPrompt takes the cached tokens out of a prompt's count that includes them.
func splitPrompt(prompt, cacheRead, cacheWrite count) Charge {
	cacheRead = min(cacheRead, prompt)
	cacheWrite = min(cacheWrite, prompt-cacheRead)
	return Charge{
		Input:      int64(prompt - cacheRead - cacheWrite),
		CacheRead:  int64(cacheRead),
		CacheWrite: int64(cacheWrite),
	}
}

// anthropicCounts do not overlap: input_tokens leaves out the cache.
type anthropicCounts struct {
	Input      count `json:"input_tokens"`
	CacheRead  count `json:"cache_read_input_tokens"`
	CacheWrite count `json:"cache_creation_input_tokens"`
	Output     count `json:"output_tokens"`
	// Written says for how long the tokens of CacheWrite are kept.
	Written struct {
		Hour count `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

func (c anthropicCounts) charge(model string) Charge {
	return Charge{
		Model:      model,
		Input:      int64(c.Input),
		CacheRead:  int64(c.CacheRead),
		CacheWrite: int64(c.CacheWrite),
		Output:     int64(c.Output),

		CacheWriteHour: int64(min(c.Written.Hour, c.CacheWrite)),
	}
}

type anthropicUsage struct {
	anthropicCounts
	statedCost
	Iterations iterations `json:"iterations"`
	Speed      string     `json:"speed"`
	Tools      struct {
		Searches count `json:"web_search_requests"`
	} `json:"server_tool_use"`
}

// statedCost is what OpenRouter adds to a usage object, in dollars. With the user's own key for a model's maker,
// Cost is only OpenRouter's fee.
type statedCost struct {
	Cost    *float64 `json:"cost"`
	OwnKey  bool     `json:"is_byok"`
	Details struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// state gives a bill the cost, if there is one. It covers all the charges, and goes on the last.
func (s statedCost) state(bill Bill) Bill {
	if s.Cost == nil {
		return bill
	}
	usd := *s.Cost
	if s.OwnKey {
		usd += s.Details.Upstream
	}
	if usd < 0 || usd > maxCount {
		return bill
	}
	for i := range bill {
		bill[i].USD = new(0.0)
	}
	bill[len(bill)-1].USD = &usd
	return bill
}

// An iteration is one step of a call: a turn of the model, a compaction, or a question to an advisor.
type iteration struct {
	anthropicCounts
	Type  string `json:"type"`
	Model string `json:"model"`
}

type iterations []iteration

// UnmarshalJSON replaces the list, unless the new one is null or empty.
func (list *iterations) UnmarshalJSON(text []byte) error {
	var latest []iteration
	// An error here would stop the decoding of the counts after the list.
	_ = json.Unmarshal(text, &latest)
	if len(latest) > 0 {
		*list = latest
	}
	return nil
}

// bill charges every iteration. The counts at the top repeat the model's own
// turns and leave out the other steps, so only what no turn explains is added.
func (u *anthropicUsage) bill() Bill {
	rest := u.anthropicCounts
	var steps Bill
	for _, step := range u.Iterations {
		steps = append(steps, step.charge(step.Model))
		if step.Type == "message" || step.Type == "fallback_message" {
			rest.Input = max(0, rest.Input-step.Input)
			rest.CacheRead = max(0, rest.CacheRead-step.CacheRead)
			rest.CacheWrite = max(0, rest.CacheWrite-step.CacheWrite)
			rest.Written.Hour = max(0, rest.Written.Hour-step.Written.Hour)
			rest.Output = max(0, rest.Output-step.Output)
		}
	}
	bill := append(Bill{rest.charge("")}, steps...)
	bill[0].Searches = int64(u.Tools.Searches)
	for i := range bill {
		bill[i].Tier = tierOf(u.Speed)
	}
	return u.state(bill)
}

// openAIUsage has both of OpenAI's sets of names: chat completions and
// embeddings say prompt and completion, and responses and images say input and output.
type openAIUsage struct {
	Prompt        count        `json:"prompt_tokens"`
	PromptDetails cacheDetails `json:"prompt_tokens_details"`
	Completion    count        `json:"completion_tokens"`

	Input        count        `json:"input_tokens"`
	InputDetails cacheDetails `json:"input_tokens_details"`
	Output       count        `json:"output_tokens"`

	Total count `json:"total_tokens"`
	statedCost

	// Servers that offer Claude through this API add Anthropic's names for tokens that are in the prompt's count.
	CacheRead  count `json:"cache_read_input_tokens"`
	CacheWrite count `json:"cache_creation_input_tokens"`
}

type cacheDetails struct {
	Read  count `json:"cached_tokens"`
	Write count `json:"cache_write_tokens"`
}

func (u *openAIUsage) bill() Bill {
	output := cmp.Or(u.Completion, u.Output)
	prompt := cmp.Or(u.Prompt, u.Input, max(0, u.Total-output))
	read := cmp.Or(u.PromptDetails.Read, u.InputDetails.Read, u.CacheRead)
	write := cmp.Or(u.PromptDetails.Write, u.InputDetails.Write, u.CacheWrite)
	if read+write > prompt {
		// The prompt's count cannot include them.
		prompt += read + write
	}
	charge := splitPrompt(prompt, read, write)
	// Gemini reports its reasoning only in the total.
	charge.Output = int64(max(output, u.Total-prompt))
	return u.state(Bill{charge})
}

// geminiUsage is the usage object of generateContent. The prompt's count includes the cached tokens; no other
// counts overlap.
type geminiUsage struct {
	Prompt      count `json:"promptTokenCount"`
	Cached      count `json:"cachedContentTokenCount"`
	ToolResults count `json:"toolUsePromptTokenCount"`
	Answer      count `json:"candidatesTokenCount"`
	Thoughts    count `json:"thoughtsTokenCount"`
}

func (u *geminiUsage) bill() Bill {
	charge := splitPrompt(u.Prompt+u.ToolResults, u.Cached, 0)
	charge.Output = int64(u.Answer + u.Thoughts)
	return Bill{charge}
}

// interactionUsage is geminiUsage under the names of the Interactions API.
type interactionUsage struct {
	Prompt      count `json:"total_input_tokens"`
	Cached      count `json:"total_cached_tokens"`
	ToolResults count `json:"total_tool_use_tokens"`
	Answer      count `json:"total_output_tokens"`
	Thoughts    count `json:"total_thought_tokens"`
}

func (u *interactionUsage) bill() Bill { return (*geminiUsage)(u).bill() }
