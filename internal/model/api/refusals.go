package api

import (
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/run"
)

// NoScreenError refuses a call that needs the screen of a run that has none.
func NoScreenError(st run.Status) error {
	err := ErrNoScreen.Errorf("%s has no screen: it runs on %s", st.Name, st.Substrate)
	return hint.With(err, "its output goes to the belay run that started it")
}

// NameInUseError refuses to start an agent under the name of a run that is live or about to restart.
func NameInUseError(st run.Status) error {
	err := ErrInUse.Errorf("the name %s is in use by an agent that is %s", st.Name, st.State)
	if st.Team != "" {
		err = fmt.Errorf("%w, from %s", err, st.Team)
	}
	return hint.With(err, "choose another name, or end that run with belay stop %s", st.Name)
}

// MaybeSentError says that a prompt may or may not have been typed, and how to repeat it safely.
func MaybeSentError(cause error, id string) error {
	return hint.With(fmt.Errorf("cannot tell whether the prompt went in: %w", cause),
		"send it again with --id %s, which types it at most once", id)
}

// verdictSlack is how long after a prompt's timeout a keeper may need to take back what lies unread.
const verdictSlack = 5 * time.Second

// VerdictLimit is how long a keeper may take to answer a prompt that has this timeout.
func VerdictLimit(timeout time.Duration) time.Duration {
	return timeout + Overtime(timeout) + verdictSlack
}
