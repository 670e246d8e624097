package sshagent

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// operatorsConfig is the name, among spec.SSH's Files, of the config that includes the others.
	operatorsConfig = "operator"
	// folderMark stands in those files for the folder that they will be in, which depends on the sandbox's level.
	folderMark = "{belay}"
	// maxFiles bounds the files that includes can lead to.
	maxFiles = 64
)

// carried are the keywords of an ssh config that choose a host, a user or an algorithm. None runs a program, names a
// file or holds a secret.
var carried = strings.Fields(`addressfamily batchmode casignaturealgorithms checkhostip ciphers compression
	connectionattempts connecttimeout hashknownhosts host hostkeyalgorithms hostkeyalias hostname identitiesonly ipqos
	kexalgorithms loglevel macs match port preferredauthentications proxyjump pubkeyacceptedalgorithms
	pubkeyacceptedkeytypes pubkeyauthentication serveralivecountmax serveraliveinterval stricthostkeychecking
	tcpkeepalive user`)

// missed are the keywords that are left out, and without which a connection may fail.
var missed = []string{"proxycommand", "identityagent", "certificatefile", "pkcs11provider", "knownhostscommand"}

// usualKeys are the files in ~/.ssh that ssh tries if its config names none.
var usualKeys = []string{"id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"}

// Planted is the reason for a file that Gather passes over.
const Planted = "an agent could have written this file of ssh's"

// Operator says where the operator's ssh files are.
type Operator struct {
	Home string
	// User is the name that ssh logs in with if it is given none.
	User string
	// System is the folder of the system's files, /etc/ssh.
	System string
	Ledger trust.Ledger
}

// Gather reads the operator's known hosts and ssh config. It passes over a file that an agent could have written,
// since the known hosts decide which servers get a login.
func Gather(o Operator) (spec.SSH, []spec.LeftOut) {
	g := gatherer{Operator: o, files: map[string]string{}}
	g.knownFiles = []string{o.Home + "/.ssh/known_hosts", o.Home + "/.ssh/known_hosts2", o.System + "/ssh_known_hosts"}
	config := g.include(o.Home+"/.ssh/config", o.Home+"/.ssh") + g.include(o.System+"/ssh_config", o.System)
	for _, name := range usualKeys {
		config += g.identity(o.Home + "/.ssh/" + name)
	}
	if o.User != "" {
		config += fmt.Sprintf("User %q\n", o.User)
	}
	g.files[operatorsConfig] = config
	known := ""
	for _, path := range g.knownFiles {
		known += parseKnownHosts(g.read(path)).String()
	}
	return spec.SSH{KnownHosts: known, Files: g.files}, g.leftOut
}

type gatherer struct {
	Operator
	files      map[string]string
	included   int
	knownFiles []string
	leftOut    []spec.LeftOut
}

func (g *gatherer) leave(subject, reason, fix string) {
	g.leftOut = append(g.leftOut, spec.LeftOut{Kind: spec.LeftOutConfig, Subject: subject, Reason: reason, Fix: fix})
}

func (g *gatherer) read(path string) string {
	data, source, err := g.Ledger.Read(path, spec.OpaqueSource)
	if source.Agents != nil || err != nil && g.Ledger.Check(path) != nil {
		g.leave(path, Planted, "check it, and save it while no agent runs")
		return ""
	}
	return string(data)
}

func (g *gatherer) add(kind, text string) (path string) {
	name := fmt.Sprintf("%s-%d", kind, len(g.files))
	g.files[name] = text
	return fmt.Sprintf(`"%s/%s"`, folderMark, name)
}

// include returns the lines that include the safe parts of the files that a pattern names. Each stays a file of its
// own, so ssh itself decides which parts apply.
func (g *gatherer) include(pattern, base string) (lines string) {
	pattern = g.expand(pattern)
	if !filepath.IsAbs(pattern) {
		pattern = filepath.Join(base, pattern)
	}
	paths, _ := filepath.Glob(pattern)
	if _, err := os.Lstat(pattern); err == nil {
		paths = []string{pattern}
	}
	for _, path := range paths {
		g.included++
		if g.included > maxFiles {
			break
		}
		lines += "Include " + g.add("config", g.filter(g.read(path), base)) + "\n"
	}
	return lines
}

// filter returns the safe parts of a config.
func (g *gatherer) filter(config, base string) string {
	var text strings.Builder
	skipping := false
	for raw := range strings.Lines(strings.TrimPrefix(config, "\ufeff")) {
		line := parseLine(raw)
		keyword, args := line.keyword, line.args
		if keyword == "host" || keyword == "match" {
			skipping = line.runsProgram()
			if skipping {
				g.leave("ssh's Match exec", "belay runs no program from your ssh config", "use a Host block")
			}
		}
		switch {
		case skipping || len(args) == 0:
		case slices.Contains(carried, keyword):
			text.WriteString(line.String())
		case keyword == "include":
			for _, pattern := range args {
				text.WriteString(g.include(pattern, base))
			}
		case keyword == "identityfile":
			text.WriteString(g.identity(g.expand(args[0])))
		case keyword == "userknownhostsfile" || keyword == "globalknownhostsfile":
			g.addKnownFiles(args)
		case slices.Contains(missed, keyword) && base != g.System:
			g.leave("ssh's "+keyword, "it runs a program, or uses a file, outside the sandbox", "")
		}
	}
	return text.String()
}

func (g *gatherer) addKnownFiles(paths []string) {
	for _, path := range paths {
		if path = g.expand(path); filepath.IsAbs(path) && !slices.Contains(g.knownFiles, path) {
			g.knownFiles = append(g.knownFiles, path)
		}
	}
}

// identity returns the line that picks the key at a path from the ssh agent, by its public half.
func (g *gatherer) identity(path string) string {
	public, ok := PublicHalf(g.Ledger, path)
	if !ok || !filepath.IsAbs(path) {
		return ""
	}
	return "IdentityFile " + g.add("key", public+"\n") + "\n"
}

func (g *gatherer) expand(path string) string {
	for _, home := range []string{"~/", "%d/", "${HOME}/"} {
		if rest, ok := strings.CutPrefix(path, home); ok {
			return filepath.Join(g.Home, rest)
		}
	}
	return path
}
