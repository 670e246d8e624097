package sshagent

import (
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/policies"
)

func newKey() (ed25519.PrivateKey, ssh.Signer) {
	_, private, _ := ed25519.GenerateKey(rand.Reader)
	signer, _ := ssh.NewSignerFromKey(private)
	return private, signer
}

func line(names string, key ssh.Signer) string {
	return names + " " + string(ssh.MarshalAuthorizedKey(key.PublicKey()))
}

func bindMessage(host ssh.PublicKey, signer ssh.Signer, id string, forwarded bool) []byte {
	signature, _ := signer.Sign(rand.Reader, []byte(id))
	return append([]byte{msgExtension}, ssh.Marshal(struct {
		Name               string
		Key, ID, Signature []byte
		Forwarded          bool
	}{sessionBind, host.Marshal(), []byte(id), ssh.Marshal(signature), forwarded})...)
}

func loginData(id string) []byte {
	return ssh.Marshal(login{Session: []byte(id), Type: 50, User: "git", Service: "ssh-connection", Method: "publickey", Signed: true})
}

func sshsigData(namespace string) []byte {
	return append([]byte("SSHSIG"), ssh.Marshal(struct{ A, B, C, D string }{namespace, "", "sha512", "digest"})...)
}

// lend returns a Lender of a keyring that holds a key, for an agent that is connected to three hosts.
func lend(t testing.TB, key ed25519.PrivateKey, knownHosts string) *Lender {
	keyring := agent.NewKeyring()
	dir, _ := os.MkdirTemp("", "ssh") // a test's own folder can be too long for a socket
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	listener, err := net.Listen("unix", dir+"/agent")
	if err := errors.Join(err, keyring.Add(agent.AddedKey{PrivateKey: key})); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _ = agent.ServeAgent(keyring, conn) }()
		}
	}()
	return &Lender{
		SSH: spec.SSH{Socket: dir + "/agent", KnownHosts: knownHosts},
		Network: Network{
			Rules:     func() policies.Network { return policies.Network{} },
			Connected: func() []string { return []string{"git.example.org:22", "web.example.org:443", "alt.example.org:2222"} },
		},
		Used:    func(run.SSHAgentUsed) error { return nil },
		Refused: func(spec.LeftOut) {},
	}
}

func TestALoginIsSignedOnlyForAnAllowedHost(t *testing.T) {
	t.Parallel()
	private, user := newKey()
	_, host := newKey()
	_, other := newKey()
	_, authority := newKey()
	known := line("git.example.org", host)
	trusted := line("@cert-authority *.example.org", authority)
	proof := bindMessage(host.PublicKey(), host, "id", false)
	certified := func(by ssh.Signer, name string, until uint64) []byte {
		cert := &ssh.Certificate{Key: host.PublicKey(), CertType: ssh.HostCert, ValidPrincipals: []string{name}, ValidBefore: until}
		_ = cert.SignCert(rand.Reader, by)
		return bindMessage(cert, host, "id", false)
	}
	for name, c := range map[string]struct {
		known  string
		bind   []byte
		signed bool
	}{
		"known":                  {"junk\n" + known, proof, true},
		"hashed":                 {line(knownhosts.HashHostname("[alt.example.org]:2222"), host), proof, true},
		"certified":              {trusted, certified(authority, "git.example.org", ssh.CertTimeInfinity), true},
		"certified for another":  {trusted, certified(authority, "db.example.org", ssh.CertTimeInfinity), false},
		"an expired certificate": {trusted, certified(authority, "git.example.org", 1), false},
		"another authority":      {trusted, certified(other, "git.example.org", ssh.CertTimeInfinity), false},
		"not allowed":            {line("git.example.org", other) + line("db.example.org", host), proof, false},
		"allowed for the web":    {line("web.example.org", host), proof, false},
		"negated":                {line("git.*,!git.example.org", host), proof, false},
		"revoked":                {known + line("@revoked *", host), proof, false},
		"a false proof":          {known, bindMessage(host.PublicKey(), other, "id", false), false},
		"another session":        {known, bindMessage(host.PublicKey(), host, "other", false), false},
		"forwarded":              {known, bindMessage(host.PublicKey(), host, "id", true), false},
		"no proof":               {known, []byte{msgList}, false},
	} {
		lender := client{Lender: lend(t, private, c.known)}
		var last run.SSHAgentUsed
		lender.Used = func(use run.SSHAgentUsed) error { last = use; return nil }
		lender.answer(t.Context(), c.bind)
		reply := lender.answer(t.Context(), ssh.Marshal(signRequest{Key: user.PublicKey().Marshal(), Data: loginData("id")}))
		if signed := reply[0] == msgSignature; signed != c.signed || last.Key == "" || signed != (last.Refused == "") {
			t.Errorf("%s: signed %v, recorded %+v", name, signed, last)
		}
	}
}

func TestOnlyListingAndGitsSignaturesPass(t *testing.T) {
	t.Parallel()
	private, user := newKey()
	lender := lend(t, private, "")
	inside, outside := net.Pipe()
	go lender.serveClient(t.Context(), outside)
	lent := agent.NewClient(inside)
	sign := func(data []byte) error {
		_, err := lent.Sign(user.PublicKey(), data)
		return err
	}
	another, _ := newKey()
	for act, err := range map[string]error{
		"add": lent.Add(agent.AddedKey{PrivateKey: another}), "remove": lent.Remove(user.PublicKey()), "remove all": lent.RemoveAll(),
		"lock": lent.Lock([]byte("x")), "sign a file": sign(sshsigData("file")), "sign any bytes": sign([]byte("challenge")),
	} {
		if err == nil {
			t.Errorf("the agent could %s", act)
		}
	}
	if keys, err := lent.List(); len(keys) != 1 || err != nil || sign(sshsigData("git")) != nil {
		t.Errorf("it lists %v, %v, or does not sign for git", keys, err)
	}
	lender.Used = func(run.SSHAgentUsed) error { return errors.New("the disk is full") }
	if sign(sshsigData("git")) == nil {
		t.Error("a signature is not in the trace")
	}
}

func TestSSHReadsTheSafePartsOfTheConfig(t *testing.T) {
	t.Parallel()
	program := testenv.Program(t, "ssh")
	operator, home := t.TempDir(), filepath.Join(t.TempDir(), "a home")
	_, key := newKey()
	for name, text := range map[string]string{
		".ssh/config": "\ufeffInclude conf.d/*\r\nMatch exec \"true PRIVATE\"\n User wrong\nHost work w # PRIVATE\n HostName=git.example.org\n" +
			" Port 2222\n IdentityFile \"~/.ssh/my key\"\n ProxyCommand PRIVATE\n SetEnv A=PRIVATE\n UserKnownHostsFile ~/hosts\n",
		".ssh/conf.d/a": "Host w\n  user \"git\"\n", ".ssh/my key.pub": line("", key)[1:], "hosts": strings.TrimSpace(line("h", key)) + " PRIVATE\n",
		"system/ssh_config": "Host *\n Port 2200\n",
	} {
		path := filepath.Join(operator, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	s, leftOut := Gather(Operator{Home: operator, User: "me", System: operator + "/system"})
	if all := fmt.Sprint(s, leftOut); strings.Contains(all, "PRIVATE") || len(leftOut) != 2 || s.KnownHosts != line("h", key) {
		t.Error(all)
	}
	env := map[string]string{"PATH": "/belay:" + filepath.Dir(program)}
	if err := errors.Join(os.Mkdir(home, 0o700), Furnish(Home{home, home}, s, "/belay/belay", env)); err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string][]string{
		"w":           {"user git\n", "hostname git.example.org\n", "port 2222\n", "/key-", ConnectCommand},
		"example.org": {"user me\n", "port 2200\n", ConnectCommand},
	} {
		out, err := exec.Command(env["GIT_SSH"], "-G", host).CombinedOutput() // -G only prints the settings
		for _, part := range want {
			if !strings.Contains(string(out), part) {
				t.Fatalf("%s lacks %q: %v\n%s", host, part, err, out)
			}
		}
	}
}

// FuzzRequest checks that, with no known host, nothing passes but a listing and a signature for git.
func FuzzRequest(f *testing.F) {
	private, key := newKey()
	lender := lend(f, private, "")
	for _, data := range [][]byte{loginData("id"), sshsigData("git"), sshsigData("file")} {
		f.Add(bindMessage(key.PublicKey(), key, "id", false), ssh.Marshal(signRequest{Key: key.PublicKey().Marshal(), Data: data}))
	}
	f.Fuzz(func(t *testing.T, bind, request []byte) {
		c := client{Lender: lender}
		c.session, _ = parseBind(bind)
		_, refused := c.vet(t.Context(), request)
		forGit := len(request) > 0 && request[0] == msgSign && strings.Contains(string(request), "SSHSIG\x00\x00\x00\x03git")
		if refused == nil && !forGit && string(request) != "\x0b" {
			t.Errorf("%q passes", request)
		}
	})
}

// FuzzFiles checks that a config gives only known keywords and no exec, and that known hosts read back the same.
func FuzzFiles(f *testing.F) {
	_, key := newKey()
	f.Add("Host 'a b' c\n User=\"x\" # y\nMatch !exec z\nPort 1\n" + line("@revoked a,[b]:2,|1|x|y", key))
	f.Fuzz(func(t *testing.T, text string) {
		if lower := strings.ToLower(text); strings.Contains(lower, "include") || strings.Contains(lower, "identityfile") {
			return // those would name this machine's files
		}
		for kept := range strings.Lines(new(gatherer).filter(text, "")) {
			line := parseLine(kept)
			hasExec := slices.ContainsFunc(line.args, func(arg string) bool {
				criterion, _, _ := strings.Cut(strings.TrimPrefix(arg, "!"), "=")
				return strings.EqualFold(criterion, "exec")
			})
			if !slices.Contains(carried, line.keyword) || line.keyword == "match" && hasExec {
				t.Errorf("%q gave %q", text, kept)
			}
		}
		known := parseKnownHosts(text)
		known.vouchesFor("a:22", key.PublicKey())
		if again := parseKnownHosts(known.String()); again.String() != known.String() {
			t.Errorf("%q came back as %q", known, again)
		}
	})
}

func TestAnUnknownServerOnLoopbackGetsNoLoginForAnother(t *testing.T) {
	t.Parallel()
	private, user := newKey()
	_, own := newKey()
	_, other := newKey()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	server := &ssh.ServerConfig{NoClientAuth: true}
	server.AddHostKey(own)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _, _, _ = ssh.NewServerConn(conn, server)
		}
	}()
	rule, _ := policies.ParseRule(listener.Addr().String())
	boundTo := func(host ssh.Signer) []byte {
		return ssh.Marshal(login{
			Session: []byte("id"), Type: 50, Service: "ssh-connection", Method: hostBoundMethod,
			Rest: ssh.Marshal(struct{ Key []byte }{host.PublicKey().Marshal()}),
		})
	}
	for name, data := range map[string][]byte{"itself": boundTo(own), "another": boundTo(other), "any": loginData("id")} {
		lender := client{Lender: lend(t, private, "")}
		lender.Network.Rules = func() policies.Network { return policies.Network{Allow: []policies.Rule{rule}} }
		lender.Network.Dial = new(net.Dialer).DialContext
		lender.answer(t.Context(), bindMessage(own.PublicKey(), own, "id", false))
		reply := lender.answer(t.Context(), ssh.Marshal(signRequest{Key: user.PublicKey().Marshal(), Data: data}))
		if signed := reply[0] == msgSignature; signed != (name == "itself") {
			t.Errorf("a login for %s: signed %v", name, signed)
		}
	}
}
