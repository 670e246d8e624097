package check

import (
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

const (
	// maxOutput is how much of the end of the output is kept.
	maxOutput = 64 << 10
	// held is how much is redacted before that cut, so that the cut leaves no half of a secret.
	held       = 4 * maxOutput
	maxRefused = 10
)

// Shown returns a check's command or output as it may be stored.
func Shown(text string, secrets spec.Secrets) string {
	return redact.Credentials(secrets.Redact(strings.ToValidUTF8(text, "\uFFFD")))
}

// A log keeps the end of a check's output, and the first hosts that it was refused.
type log struct {
	mu      sync.Mutex
	tail    []byte
	dropped bool
	targets []string
}

func (l *log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tail = append(l.tail, p...)
	if len(l.tail) > 2*held {
		l.tail = slices.Delete(l.tail, 0, len(l.tail)-held)
		l.dropped = true
	}
	return len(p), nil
}

func (l *log) refused(r run.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.targets) < maxRefused && !slices.Contains(l.targets, r.Target) {
		l.targets = append(l.targets, r.Target)
	}
}

// text returns the log. For a check that failed, it ends with the hosts that were refused, which may be the cause.
func (l *log) text(secrets spec.Secrets, failed bool) (text string, cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	text = string(l.tail)
	if _, rest, found := strings.Cut(text, "\n"); l.dropped && found && len(rest) > maxOutput {
		text = rest // the first line may start inside a secret, and redacting may leave room for it
	}
	if failed && len(l.targets) > 0 {
		text += "\nbelay: the check was refused connections to " + strings.Join(l.targets, ", ") + "\n"
	}
	text = Shown(text, secrets)
	kept := text[max(0, len(text)-maxOutput):]
	return strings.ToValidUTF8(kept, ""), l.dropped || len(kept) < len(text)
}
