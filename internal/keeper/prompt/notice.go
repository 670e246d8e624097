package prompt

import (
	"log/slog"
	"sync/atomic"

	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// Notices hands out what belay has to tell an agent with its next prompt, such as that its files were taken back.
// A nil one has nothing to tell.
type Notices struct {
	Agent statedir.Agent

	taken atomic.Bool
}

// Take returns the text, or "" if there is none or another caller has it. The caller says whether the agent got it.
func (n *Notices) Take() (text string, told func(bool)) {
	if n == nil || !n.taken.CompareAndSwap(false, true) {
		return "", func(bool) {}
	}
	text = runlog.Notice(n.Agent)
	return text, func(told bool) {
		defer n.taken.Store(false)
		if !told || text == "" {
			return
		}
		if err := runlog.ClearNotice(n.Agent); err != nil {
			slog.Warn("cannot note that the agent was told of an undo", "err", err)
		}
	}
}

// addPrefaces puts the job's briefing, and any notice, before its text. The caller says whether that went in.
func (q *Queue) addPrefaces(j *job) (told func(bool)) {
	notices := q.config.Notices
	if j.Raw { // it may be a command of the agent CLI, which must come first
		notices = nil
	}
	notice, told := notices.Take()
	if j.asked == nil {
		j.asked = new(j.Text)
	}
	j.Text = withPreface(j.preface, withPreface(notice, j.Text))
	return told
}

// withPreface puts belay's own words before a prompt, if there are any.
func withPreface(preface, text string) string {
	if preface == "" {
		return text
	}
	return preface + "\n\n" + text
}
