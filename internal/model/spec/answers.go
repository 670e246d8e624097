package spec

import "strings"

const answerPrefix = "\x00answer:"

// Answer returns the placeholder, in a Request's prompt, for the answer of another agent. It is like those of Runtime.
func Answer(agent string) string { return answerPrefix + agent + "\x00" }

// AnswersIn names the agents whose answers a prompt uses.
func AnswersIn(prompt string) (agents []string) {
	for _, rest := range strings.Split(prompt, answerPrefix)[1:] {
		agent, _, _ := strings.Cut(rest, "\x00")
		agents = append(agents, agent)
	}
	return agents
}

// WithAnswers replaces the placeholders that Answer returns. It does not look for any in an answer.
func WithAnswers(prompt string, answers map[string]string) string {
	var pairs []string
	for agent, text := range answers {
		pairs = append(pairs, Answer(agent), text)
	}
	return strings.NewReplacer(pairs...).Replace(prompt)
}
