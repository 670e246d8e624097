package e2e

import (
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/agent/why"
)

// atLevel writes a policy that has exactly this level, and more lines under [sandbox].
func (w *world) atLevel(level, more string) string {
	return w.write(level+".toml", fmt.Sprintf("[sandbox]\nlevel = %[1]q\nmax_level = %[1]q\n%s\n", level, more))
}

func (w *world) holdsNoSecret(text string) {
	w.Helper()
	if strings.Contains(text, "PLANTED") {
		w.Errorf("a secret is in:\n%s", text)
	}
}

func TestTheOperatorsToolsAndSettingsComeAlong(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			const python = "home/.local/share/uv/python/cpython-3/bin/python3"
			w.write(python, "#!/bin/sh\necho python\n")
			w.write("home/apps/lint/run", "#!/bin/sh\necho lint\n")
			w.write("home/bin/lint", "#!/bin/sh\ncat ~/.token 2>/dev/null\nexec \"$HOME/apps/lint/run\"\n")
			w.write("home/private/bin/python3", "#!/bin/sh\necho PLANTED\n")
			w.write("home/.npmrc", "registry\n")
			w.write("home/.config/tool/rc", "rc\n")
			w.mkdir("home/out")
			certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("office")}))
			bundle := w.write("home/office.pem", "\ufeff"+certificate+"-----BEGIN PRIVATE KEY-----\nPLANTEDA\n-----END PRIVATE KEY-----\n")
			w.sh(`for f in .token bin/notes.txt apps/lint/.env; do echo PLANTED > ~/$f; done
				mkdir -p .venv/bin; ln -s ` + w.path(python) + ` .venv/bin/python`)
			w.env[0] = "PATH=" + w.home + "/bin:" + binaries + ":/usr/bin:/bin"
			w.env = append(w.env, "CI=true", "GOPROXY=https://me:PLANTED@go.example.org,direct", "PIP_CERT="+bundle,
				"DATABASE_URL=PLANTED", "FAVOURITE=PLANTED")
			policy := w.atLevel(level, `read = ["~/.npmrc", "~/.config"]`+"\n"+`write = [".", "~/out"]`)

			// Each run leaves traps for the next: in its home, and in a second virtual environment.
			const work = `lint; .venv/bin/python; cat ~/.npmrc ~/.config/tool/rc; echo $CI $GOPROXY; cat $PIP_CERT
				echo done > ~/out/file; mkdir -p ~/.config/own; (echo x >> ~/.npmrc) 2>/dev/null
				cd $1; cat .token bin/notes.txt apps/lint/.env office.pem private/bin/python3 2>/dev/null; cd - >/dev/null
				mkdir -p venv/bin; ln -sf $1/private/bin/python3 venv/bin/python
				rm -rf ~/.npmrc ~/.config ~/.belay-links; mkdir ~/.npmrc; ln -s $1/private ~/.config; mkfifo ~/.belay-links`
			want := "lint\npython\nregistry\nrc\ntrue https://go.example.org,direct\n" + certificate
			first := w.try("run", "--name", "a", "--policy", policy, "--", "sh", "-c", work, "-", w.home)
			second := w.try("run", "--name", "a", "--policy", policy, "--", "sh", "-c", work, "-", w.home)
			if first.stdout != want || second.stdout != want {
				t.Errorf("want %q twice, got %+v and %+v", want, first, second)
			}
			if got := w.sh("cat ~/out/file ~/.npmrc; ls ~/private"); got != "done\nregistry\nbin\n" {
				t.Errorf("the operator's home has %q", got)
			}
			w.contains(first.stderr, "DATABASE_URL", "the login in GOPROXY", "belay why a")
			w.contains(second.stderr, "project/venv/bin/python")
			if strings.Contains(first.stderr, "FAVOURITE") || strings.Contains(second.stderr, "DATABASE_URL") {
				t.Errorf("there is noise in %q or %q", first.stderr, second.stderr)
			}
			w.holdsNoSecret(first.stderr + second.stderr + w.belay("why", "a", "--json"))

			// Without the policy's paths, their links are gone too.
			w.belay("run", "--name", "b", "--policy", policy, "--", "sh", "-c", "test -f ~/.npmrc")
			w.belay("run", "--name", "b", "--", "sh", "-c", "echo mine > ~/.npmrc")
		})
	}
}

func TestHiddenFiles(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh(`git init -q .; git config user.name T; git config user.email t@example.org
		mkdir -p api/deep keys conf; echo one > a.txt; echo old > keys/tracked; echo old > tracked.key
		touch -d '1 hour ago' keys/tracked tracked.key; git add .; git commit -qm one
		for f in .env api/deep/.env.local keys/id conf/real; do echo PLANTED > $f; done
		ln .env copy; ln -s conf/real link.key; echo 'copy
conf' > .git/info/exclude`)
	const hide = `hide = [".env", "**/.env*", "keys/", "*.key", "later", "no/such/path"]`
	const readAll = `grep -rs PLANTED --exclude-dir=.git . ; cat .env link.key later 2>/dev/null`
	w.belay("spawn", "a", "--substrate", "builtin", "--policy", w.atLevel("full", hide), "--", "sh")
	inside := func(script string) string { return w.belay("exec", "a", "--", "sh", "-c", script+"; true") }

	w.holdsNoSecret(inside(`mv .env x; ln .env y; rm link.key; mv api moved; mv api/deep d; mv keys k; ` + readAll))
	got := inside(`echo two > a.txt; git add -A && git commit -qam two && git show --name-status --format= && git status -s`)
	if got != "M\ta.txt\n" {
		t.Errorf("git in the sandbox said %q", got)
	}

	// Editors replace a file in two ways, and a hidden path may appear later.
	w.sh(`echo PLANTED > ../new; mv ../new api/deep/.env.local; mv .env .env~; echo PLANTED > .env; echo PLANTED > later`)
	w.eventually("the new files to be hidden", func() bool { return !strings.Contains(inside(readAll), "PLANTED") })

	// The next run must not be able to open a folder that this one closed.
	inside("chmod 0 api")
	w.belay("restart", "a", "--grace", "0")
	w.holdsNoSecret(inside("chmod 755 api; " + readAll))
	w.sh("chmod 755 api")
	w.contains(w.belay("why", "a"), "tracked", "git tracks it")
	w.contains(w.belay("why", "a", "api/deep/.env.local"), `take "**/.env*" out of sandbox.hide`)

	for _, level := range []string{"landlock", "none"} {
		w.fails(w.try("run", "--policy", w.atLevel(level, hide), "--", "true"), 125, "cannot hide", "level "+level)
	}
	w.belay("run", "--policy", w.atLevel("landlock", `hide = ["missing"]`), "--", "true")
	readOnly := w.atLevel("landlock", hide+"\nwrite = []")
	got = w.belay("run", "--policy", readOnly, "--", "sh", "-c", readAll+"; cat a.txt")
	if got != "two\n" {
		t.Errorf("at level landlock it read %q", got)
	}
	w.fails(w.try("run", "--policy", w.atLevel("full", `hide = [".."]`), "--", "true"), 125, "the agent works there")
}

func TestWhy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("git init -q .; touch README; mkdir ~/.aws; echo PLANTED > ~/.aws/config")
	w.env = append(w.env, "DEPLOY_TOKEN=PLANTED")
	const refused = `curl -s http://pkg.example.org:81/ >/dev/null; `
	for _, level := range []string{"full", "landlock"} {
		told := w.belay("run", "--name", level, "--policy", w.atLevel(level, ""), "--", "sh", "-c", refused+"belay why")
		fix := "belay allow " + level + " pkg.example.org:81"
		if w.contains(told, fix); strings.Contains(told, ".git/hooks") != (level == "full") {
			t.Errorf("git's hooks are guarded at level full alone:\n%s", told)
		}
		if strings.Contains(told, "DEPLOY_TOKEN") || strings.Contains(told, w.home) {
			t.Errorf("the agent learnt too much:\n%s", told)
		}
		report := decode[why.Report](w, w.belay("why", level, "--json"))
		has := func(subject string) bool {
			return slices.ContainsFunc(report.Items, func(item why.Item) bool { return item.Subject == subject })
		}
		if !has("DEPLOY_TOKEN") || !has("pkg.example.org:81") || has("/tmp") != (level == "landlock") {
			t.Errorf("at level %s: %+v", level, report)
		}
	}
	for question, want := range map[string]string{
		w.home + "/.aws/config":      `add "~/.aws/config" to read under [sandbox]`,
		".git/hooks/pre-commit":      "read-only",
		"README":                     "can read and write",
		"http://pkg.example.org:81/": "belay allow full pkg.example.org:81",
		"other.example.org":          "belay allow full other.example.org",
		"DEPLOY_TOKEN":               `add "DEPLOY_TOKEN" to env under [sandbox]`,
		"~/.ssh/id_ed25519":          "ssh_agent = true",
		"~/.npmrc":                   "belay setup",
		"$PATH":                      "the agent gets it",
	} {
		w.contains(w.belay("why", "full", question), want)
	}

	// What the operator has and what the operator lacks get the same answer.
	const ask = `belay why $1 | sed "s/$2/X/g"; belay why ~/$3 | sed "s/$3/X/g"`
	has := w.belay("run", "--", "sh", "-c", ask, "-", "DEPLOY_TOKEN", "DEPLOY_TOKEN", ".aws")
	lacks := w.belay("run", "--", "sh", "-c", ask, "-", "OTHER_TOKEN", "OTHER_TOKEN", ".gcp")
	if has != lacks || !strings.Contains(has, `add "~/X" to read`) {
		t.Errorf("the answers are\n%s\nand\n%s", has, lacks)
	}
	w.fails(w.try("run", "--", "belay", "why", "full", "PATH"), 1, "cannot explain another agent")
	w.fails(w.try("why", "nobody"), 1, "no agent named")
}

func TestALaunchAtLevelLandlockSaysWhatWillStopCargo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("home/.cargo/config.toml", "")
	w.write("home/shop/Cargo.toml", "")
	w.dir = w.path("home/shop")
	for _, c := range []struct {
		level, more string
		told        bool
	}{{"full", "", false}, {"landlock", "read = ['~/.cargo/config.toml']", false}, {"landlock", "", true}} {
		r := w.try("run", "--policy", w.write("p.toml", at(c.level)+c.more), "--", "true")
		if w.fails(r, 0); strings.Contains(r.stderr, "~/.cargo/config.toml") != c.told {
			t.Errorf("%+v: %s", c, r.stderr)
		}
	}
}

func TestWhyOnAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	w.spawn("a", onWeb, web.on("builtin"), web.fake())
	w.contains(w.belay("why", "a", "--host", "web", "~/.aws", "--json"), `"allowed": false`, `sandbox.read = [\"~/.aws\"]`)
}

// Some CLIs stop drawing, or take no input, when they find CI set. The commands that they run must still see it.
func TestRealCLIsStayInteractiveInCI(t *testing.T) {
	t.Parallel()
	for _, c := range realCLIs {
		withCLI(t, c, "ci", func(w *world) {
			w.env = append(w.env, "CI=true")
			w.write("project/look", `echo "ci=$CI" > seen`)
			args := map[string][]string{"claude": c.args, "gemini": {"--yolo"}}[c.name]
			w.spawn("dev", []string{"--", c.name}, args)
			w.prompt("dev", "Look [run sh look]")
			w.waitText("dev", "Tool finished")
			w.contains(w.file("seen"), "ci=true")
		})
	}
}
