package credential

import (
	"crypto/rand"
	"crypto/x509"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Config is what a Broker needs. Its functions are called concurrently.
type Config struct {
	// Credentials are those of the policy at the launch.
	Credentials map[string]policies.Credential
	// Policy returns the current policy, which can narrow Credentials and never widen them.
	Policy func() policies.Policy
	// ModelKeys, by variable, are credentials that the policy does not list, and whose placeholders the agent has
	// from the model gateway.
	ModelKeys map[string]policies.Credential
	// Values holds the operator's variables that both name. A credential with no value is left out.
	Values map[string]string
	// Run runs a credential's command, and returns what it printed. The agent may see its error.
	Run func(policies.Command) (string, error)
	// Sent is told each time that a secret has gone to an origin.
	Sent func(name, origin string)
	// Withheld is told each time that a request had a placeholder and did not get the secret.
	Withheld func(spec.LeftOut)
}

// A Broker holds the secrets of one run. It is an egress.Interceptor.
type Broker struct {
	config    Config
	all       []*credential
	authority *authority
	// roots stand in for the system's authorities in tests.
	roots *x509.CertPool
}

// A credential is one entry of the policy, as it was at the launch.
type credential struct {
	policies.Credential
	name        string
	placeholder string
	secret      *secret
}

// New returns a Broker. It runs no command yet.
func New(c Config) (*Broker, error) {
	b := &Broker{config: c}
	var hosts []policies.Rule
	entries := b.withModelKeys(c.Credentials)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		entry := entries[name]
		s := new(secret)
		if entry.Env == "" {
			s = fromCommand(func() (string, error) { return c.Run(entry.Command) })
		} else if value, err := Clean(c.Values[entry.Env]); err == nil {
			s.keep(value)
		} else {
			continue
		}
		b.all = append(b.all, &credential{entry, name, "belay-placeholder-" + strings.ToLower(rand.Text()), s})
		hosts = append(hosts, entry.Hosts...)
	}
	if len(b.all) == 0 {
		return b, nil
	}
	var err error
	b.authority, err = newAuthority(hosts)
	return b, err
}

// Claims reports whether a host and port have a credential, so that all traffic to them must pass through the
// Broker. That holds for the whole run, since a host can repeat a secret that it was sent earlier.
func (b *Broker) Claims(host string, port uint16) bool {
	return slices.ContainsFunc(b.all, func(c *credential) bool { return c.GoesTo(host, port, true) })
}

// inForce returns what the current policy leaves of each credential.
func (b *Broker) inForce() map[string]policies.Credential {
	now := policies.Policy{Credentials: b.config.Policy().Credentials}
	return b.withModelKeys(policies.Policy{Credentials: b.config.Credentials}.Tighter(now).Credentials)
}

// modelKeyMark starts the name of a model key. No policy has such a name.
const modelKeyMark = "$"

func (b *Broker) withModelKeys(listed map[string]policies.Credential) map[string]policies.Credential {
	all := map[string]policies.Credential{}
	for variable, key := range b.config.ModelKeys {
		all[modelKeyMark+variable] = key
	}
	maps.Copy(all, listed)
	return all
}

// mask covers every secret that the run has had so far, and some more forms.
func (b *Broker) mask(more []string) *mask {
	forms := slices.Clone(more)
	for _, c := range b.all {
		forms = append(forms, c.secret.spellings()...)
	}
	slices.Sort(forms)
	return newMask(slices.Compact(forms))
}

// MaskLog returns a writer that masks the secrets in each line of a log. net/http logs what a server sends unasked,
// such as a body in answer to HEAD.
func (b *Broker) MaskLog(w io.Writer) io.Writer { return maskedLog{b, w} }

type maskedLog struct {
	broker *Broker
	out    io.Writer
}

func (l maskedLog) Write(line []byte) (int, error) {
	return io.WriteString(l.out, l.broker.mask(nil).all(string(line)))
}

// Empty reports whether the Broker holds no credential.
func (b *Broker) Empty() bool { return len(b.all) == 0 }
