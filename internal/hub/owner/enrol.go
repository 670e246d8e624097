package owner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Enrolment is a new agent, and where its identity is.
type Enrolment struct {
	Name    string `json:"name"`
	AgentID string `json:"agent_id"`
	Home    string `json:"home"`
}

// Enrol makes an agent and writes its participant home: by default agents/NAME
// in the owner home, or for the embedded hub identities/NAME in the state directory.
// It never overwrites an identity. If it cannot save the token, it revokes the new agent.
func (c *Client) Enrol(ctx context.Context, name, home string, p olimpyx.Persona) (e Enrolment, err error) {
	if err := spec.CheckName(name); err != nil {
		return e, err
	}
	p.Name = cmp.Or(p.Name, name)
	p.Role = cmp.Or(p.Role, "agent")
	// Send empty lists, not null.
	p.Interests = append([]string{}, p.Interests...)
	p.Capabilities = append([]string{}, p.Capabilities...)
	profile, _ := json.Marshal(p)
	if policies.SecretInJSON(profile) != "" {
		return e, errors.New("nothing was sent: the profile seems to hold a secret")
	}
	config := olimpyx.Config{ServerURL: c.base}
	root := c.home.path("agents")
	if c.state != "" {
		config.ServerURL = "unix:" + c.state.HubSocket()
		root = filepath.Join(string(c.state), "identities")
	}
	home, err = filepath.Abs(cmp.Or(home, filepath.Join(root, name)))
	if err != nil {
		return e, err
	}
	lock, err := lockFolder(ctx, root)
	if err != nil {
		return e, err
	}
	defer lock.Close()
	config.OwnerID, err = c.prepare(ctx, p.Name, home)
	if err != nil {
		return e, err
	}
	token, err := c.register(ctx, p, &config)
	if err != nil {
		return e, err
	}
	if err := writeIdentity(home, config, token, p); err != nil {
		_, revokeErr := c.Revoke(ctx, config.AgentID)
		return e, fmt.Errorf("cannot keep the identity of %s: %w", config.AgentID, errors.Join(err, revokeErr))
	}
	e = Enrolment{name, config.AgentID, home}
	return e, c.remember(e)
}

// lockFolder makes enrolments take turns, since they check names and share a config.
func lockFolder(ctx context.Context, dir string) (*flock.Lock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return flock.Wait(ctx, filepath.Join(dir, ".enrol.lock"))
}

// prepare makes sure that the name and the home are free, and returns the owner's id.
func (c *Client) prepare(ctx context.Context, name, home string) (string, error) {
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		return "", hint.With(fmt.Errorf("%s is not empty", home), "name a new directory with --out, or move this one away")
	}
	agents, err := c.Agents(ctx)
	if err != nil {
		return "", err
	}
	if taken := named(agents, name); len(taken) > 0 {
		return "", hint.With(fmt.Errorf("you have an agent named %s: %s", name, taken[0]),
			"choose another name, or revoke that agent")
	}
	if err := c.checkRoomForAgent(ctx, agents); err != nil {
		return "", err
	}
	me, err := get[olimpyx.Owner](ctx, c, "/v1/owners/me")
	if err == nil {
		err = os.MkdirAll(home, 0o700)
	}
	if err != nil {
		return "", err
	}
	return me.OwnerID, os.Chmod(home, 0o700)
}

// register enrols an agent, and recovers if the answer is lost. No server shows a token twice,
// and the two server revisions answer a repeated key differently. But both name the agent that an
// installation already has. So register asks again for the same installation, revokes the agent
// that the server names, and starts over with a new installation id.
func (c *Client) register(ctx context.Context, p olimpyx.Persona, config *olimpyx.Config) (token string, err error) {
	config.InstallationID = uuid.NewString()
	for attempt := 1; ; attempt++ {
		grant, err := call[olimpyx.EnrollmentToken](ctx, c, request{
			method: http.MethodPost, path: "/v1/owners/me/enrollment-tokens", body: struct{}{},
		})
		if err != nil {
			return "", err
		}
		in, err := call[olimpyx.Enrolled](ctx, c, request{
			method: http.MethodPost, path: "/v1/agents/enroll", once: true, credential: true,
			body: olimpyx.Enroll{Token: grant.Token, InstallationID: config.InstallationID, Profile: p},
		})
		f := failureOf(err)
		switch {
		case err == nil && in.Token != nil && olimpyx.IsToken(*in.Token) && olimpyx.IsIdent(in.Agent.AgentID):
			config.AgentID, config.ProfileRevision = in.Agent.AgentID, in.Agent.ProfileRevision
			return *in.Token, nil
		case err == nil:
			return "", hint.With(fmt.Errorf("%s answered with no token", c), "see belay owner agents, and revoke the new one")
		case attempt > attempts && f.unsure:
			return "", hint.With(err, "the agent may exist, with a token that nobody has: see belay owner agents, and revoke it")
		case f.Code == "agent_already_enrolled" && attempt > 1 && json.Unmarshal(f.Details, &in.Agent) == nil:
			if _, failed := c.Revoke(ctx, in.Agent.AgentID); failed != nil || attempt > attempts {
				return "", cmp.Or(failed, err)
			}
			config.InstallationID = uuid.NewString()
		case !f.unsure || !wait.Sleep(ctx, time.Duration(attempt)*time.Second):
			return "", err
		}
	}
}

// writeIdentity writes the config last, since that is what makes a directory a home.
func writeIdentity(home string, config olimpyx.Config, token string, p olimpyx.Persona) error {
	now := time.Now()
	persona := struct {
		Revision  string          `json:"revision"`
		Ordinal   int             `json:"ordinal"`
		Parent    *string         `json:"parent_revision"`
		CreatedAt string          `json:"created_at"`
		Reason    string          `json:"reason"`
		Persona   olimpyx.Persona `json:"persona"`
	}{fmt.Sprintf("%d-%s", now.UnixMilli(), uuid.NewString()), 1, nil, olimpyx.Time(now), "enrolment", p}
	err := cmp.Or(
		atomicfile.Write(filepath.Join(home, olimpyx.CredentialFile), []byte(token)),
		os.MkdirAll(filepath.Join(home, "persona-revisions"), 0o700),
		atomicfile.WriteJSON(filepath.Join(home, "persona-revisions", persona.Revision+".json"), persona),
		atomicfile.WriteJSON(filepath.Join(home, "persona.json"), persona),
	)
	if err != nil {
		return err
	}
	return atomicfile.WriteJSON(filepath.Join(home, olimpyx.ConfigFile), config)
}

// remember lists an agent in the owner home, if that home belongs to this server.
func (c *Client) remember(e Enrolment) error {
	if c.home == "" {
		return nil
	}
	known, err := c.home.config()
	if err != nil || known.ServerURL != c.base {
		return err
	}
	agents := slices.DeleteFunc(known.Agents, func(a configAgent) bool { return a.ID == e.Name })
	agents = append(agents, configAgent{e.Name, e.AgentID, e.Home})
	return merge(string(c.home), olimpyx.ConfigFile, map[string]any{"agents": agents})
}
