package resolve

import (
	"fmt"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

// checkAnswers refuses a prompt that uses an answer which the request does not have.
func (c *capture) checkAnswers() error {
	for _, agent := range spec.AnswersIn(c.spec.Prompt) {
		if c.spec.Answers[agent] == "" {
			return hint.With(fmt.Errorf("cannot fill in {needs.%.40s.answer}: there is no such answer", agent),
				"only an agent of a team file has one, with needs = [%.40q]", agent)
		}
	}
	return nil
}

// takeAnswers keeps the answers with the secrets, because the launch settings are exported and not encrypted.
func (c *capture) takeAnswers() error {
	c.secrets.Answers = c.spec.Answers
	return nil
}
