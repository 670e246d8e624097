package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/supervisor"
)

func TestAPathThatHoldsAHubTokenIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.mkdir("home/.olimpyx/agents")
	w.mkdir("shelf/owner")
	w.env = append(w.env, "OLIMPYX_OWNER_HOME=../shelf/owner")
	identity := strings.TrimSpace(w.belay("owner", "enroll", "guest", "--out", w.path("keys/guest")))
	w.belay("run", "--name", "guest", "--identity", identity, "--", "true")
	for path, cause := range map[string]string{
		"~/.olimpyx/agents": "it is inside your Olimpyx home", "../shelf": "it holds your Olimpyx home",
		"../keys": "it holds another agent's identity", w.state.HubStore(): "it is inside belay's state directory",
	} {
		w.fails(w.inside("a", "project", fmt.Sprintf("sandbox.read = [%q]", path), "true"), 125, cause)
	}
}

func TestKeysAndSocketsInASharedPathAreHidden(t *testing.T) {
	t.Parallel()
	s := &scene{world: newWorld(t)}
	tmuxDir := fmt.Sprint("project/tmux-", os.Getuid())
	for _, dir := range []string{tmuxDir, "home/.config/herdr"} {
		s.mkdir(dir)
	}
	s.env = append(s.env, "TMUX_TMPDIR="+s.dir, "TMUX="+s.dir+"/own.sock,1,0", "HERDR_SOCKET_PATH="+s.dir+"/h.sock")
	acts := map[string][]string{
		"key":   {"open", s.write("home/.config/olimpyx/master.key", "key"), "0", "0"},
		"other": {"open", s.write("home/.config/tool/settings", "text"), "0", "0"},
	}
	for _, name := range []string{tmuxDir + "/default", "project/own.sock", "project/h.sock", "project/h-client.sock", "home/.config/herdr/herdr.sock"} {
		acts[name] = []string{"dial", "unix", s.listen("unix", s.path(name))}
	}
	for _, h := range hosts {
		if !slices.Contains([]string{"full", "full-abi1", "landlock", "none"}, h.name) {
			continue
		}
		outcomes := s.probe(h, h.policy("read = ['~/.config']", ""), nil, func(supervisor.Status, int) map[string][]string { return acts })
		for name := range acts {
			if failure, tried := outcomes[name]; !tried || (failure == "") != (name == "other" || h.level == "none") {
				t.Errorf("%s: %s: %q", h.name, name, failure)
			}
		}
	}
}
