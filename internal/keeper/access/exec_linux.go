package access

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
)

// maxCommand is how much of a command line goes on record.
const maxCommand = 1000

// shell is not a login shell, which would reset PATH.
var shell = [][]byte{[]byte("/bin/sh"), []byte("-c"), []byte("command -v bash >/dev/null && exec bash; exec /bin/sh")}

var plainWord = lazy.Regexp(`^[\w@%+=:,./-]+$`)

// exec runs a command until it ends, the client goes or the run ends. It starts none that is not on record.
func (s *server) exec(ctx context.Context, client *unixsock.Channel, r api.ExecRequest) error {
	number := int(s.execs.Add(1))
	started := run.Exec{Number: number, Command: s.commandLine(r.Args), Terminal: r.Terminal != nil}
	if err := s.Record(run.ExecStarted{Exec: started}); err != nil {
		return fmt.Errorf("cannot put the command on record: %w", err)
	}
	p, err := s.Sandbox.Exec(ctx, guestFor(r))
	if err != nil {
		_ = s.Record(run.ExecEnded{Number: number, Error: err.Error()})
		return err
	}
	_ = unixsock.SendFiles(client, api.AccessReply{}, p.Streams...) // passSignals finds a client that has gone
	for _, f := range p.Streams {
		_ = f.Close()
	}
	go passSignals(client, p)
	exit, seen := confine.Killed, false
	select {
	case <-p.Ended():
		exit, seen = p.Exit()
	case <-ctx.Done():
	}
	ended := run.ExecEnded{Number: number, Error: "the run ended first"}
	if seen {
		ended = run.ExecEnded{Number: number, ExitCode: &exit.Code}
	}
	_ = s.Record(ended)
	return client.Send(api.AccessReply{ExitCode: exit.Code, RunEnded: !seen})
}

func guestFor(r api.ExecRequest) confine.Guest {
	g := confine.Guest{Args: r.Args}
	if len(g.Args) == 0 {
		g.Args = shell
	}
	if t := r.Terminal; t != nil {
		g.Terminal = &confine.Size{Cols: t.Cols, Rows: t.Rows}
		if t.Name != "" {
			g.Env = []string{"TERM=" + t.Name}
		}
	}
	return g
}

// passSignals kills the command when the client has gone.
func passSignals(client *unixsock.Channel, p *confine.Process) {
	defer p.Kill()
	for {
		var r api.AccessRequest
		if _, err := client.Receive(&r); err != nil {
			return
		}
		p.Signal(r.Signal)
	}
}

// commandLine returns the command as the trace keeps it. Values are blanked first, because quoting could alter them.
func (s *server) commandLine(args [][]byte) string {
	var words []string
	for _, arg := range args {
		word := redact.Text(s.Redact(string(arg)))
		if !plainWord().MatchString(word) {
			word = scrub.ShellWord(word)
		}
		words = append(words, word)
	}
	return scrub.Line(redact.Text(strings.Join(words, " ")), maxCommand)
}
