package gateway

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/policies"
)

// A provider sells model calls that a program makes directly, where the gateway cannot count them.
type provider struct {
	// variables hold its credentials, or send a program to it.
	// Those with other uses too, such as AWS keys, are left out.
	variables []string
	// hosts are patterns for path.Match.
	hosts []string
}

// useBedrock lead claude through the gateway if there is a bearer token, and past it with any other login.
var useBedrock = []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_MANTLE"}

var providers = []provider{
	{[]string{"CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"}, []string{"api.anthropic.com"}},
	{[]string{"CODEX_ACCESS_TOKEN"}, []string{"api.openai.com", "*.api.openai.com", "chatgpt.com"}},
	{
		[]string{"GOOGLE_GENAI_USE_GCA"},
		[]string{"generativelanguage.googleapis.com", "*cloudcode-pa*.googleapis.com"},
	},
	{
		append([]string{"CLAUDE_CODE_USE_ANTHROPIC_AWS"}, useBedrock...),
		[]string{"bedrock*.amazonaws.com", "bedrock*.api.aws"},
	},
	{
		[]string{
			"CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD", "GOOGLE_GENAI_USE_VERTEXAI",
			"GOOGLE_CLOUD_API_KEY",
		},
		[]string{"*aiplatform.*googleapis.com"},
	},
	{
		[]string{"CLAUDE_CODE_USE_FOUNDRY", "AZURE_OPENAI_API_KEY"},
		[]string{"*.openai.azure.com", "*.services.ai.azure.com", "*.cognitiveservices.azure.com"},
	},
	{nil, []string{"openrouter.ai", "*.openrouter.ai"}},
	{[]string{"OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT"}, []string{"opencode.ai"}},
	{[]string{"AI_GATEWAY_API_KEY"}, []string{"ai-gateway.vercel.sh"}},
	{[]string{"CEREBRAS_API_KEY"}, []string{"api.cerebras.ai"}},
	{[]string{"DEEPSEEK_API_KEY"}, []string{"api.deepseek.com"}},
	{[]string{"FIREWORKS_API_KEY"}, []string{"api.fireworks.ai"}},
	{[]string{"GROQ_API_KEY"}, []string{"api.groq.com"}},
	{[]string{"MINIMAX_API_KEY"}, []string{"api.minimax.io", "api.minimaxi.com"}},
	{[]string{"MISTRAL_API_KEY"}, []string{"api.mistral.ai"}},
	{[]string{"MOONSHOT_API_KEY", "KIMI_API_KEY"}, []string{"api.moonshot.ai", "api.moonshot.cn", "api.kimi.com"}},
	{[]string{"TOGETHER_API_KEY"}, []string{"api.together.ai", "api.together.xyz"}},
	{[]string{"XAI_API_KEY"}, []string{"api.x.ai"}},
	{[]string{"ZAI_API_KEY"}, []string{"api.z.ai", "open.bigmodel.cn"}},
	{nil, []string{"api*.githubcopilot.com", "models.github.ai", "router.huggingface.co", "gateway.ai.cloudflare.com"}},
}

// UncountedVariables names the variables in env that lead a program to a model without the gateway.
func UncountedVariables(env map[string]string) (names []string) {
	for _, p := range providers {
		for _, name := range p.variables {
			value := strings.ToLower(strings.TrimSpace(env[name]))
			counted := slices.Contains(useBedrock, name) && strings.TrimSpace(env[bedrockKey]) != ""
			if !counted && !slices.Contains([]string{"", "0", "false"}, value) {
				names = append(names, name)
			}
		}
	}
	return names
}

// ModelHosts are the hosts where a model is known to answer: those of the known providers, and the base URLs
// that FindModelHosts found.
type ModelHosts struct{ bases policies.Network }

// FindModelHosts collects the base URLs in env, whether or not they have a key.
func FindModelHosts(env map[string]string) (hosts ModelHosts) {
	for _, name := range AllURLVariables() {
		base, err := url.Parse(strings.TrimSpace(env[name]))
		if err != nil {
			continue
		}
		rule, err := policies.ParseRule(hostPort(base))
		if err == nil {
			hosts.bases.Allow = append(hosts.bases.Allow, rule)
		}
	}
	return hosts
}

// Has reports whether a model answers at a host, which must be spelled as a policies.Rule spells it.
func (h ModelHosts) Has(host string, port uint16) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, host)
		return matched
	}
	sells := func(p provider) bool { return slices.ContainsFunc(p.hosts, matches) }
	return h.bases.Allows(host, port) || slices.ContainsFunc(providers, sells)
}
