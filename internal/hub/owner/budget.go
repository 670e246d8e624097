package owner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/textfile"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

// IdentityOf returns the participant home that an agent's last run used.
func IdentityOf(dir statedir.Dir, name string) (string, error) {
	if err := spec.CheckName(name); err != nil {
		return "", err
	}
	last, err := dir.Agent(name).Latest()
	if err != nil {
		return "", err
	}
	if last == "" {
		return "", hint.With(fmt.Errorf("there is no agent named %s", name),
			"belay status lists them; name any other identity with --identity DIR")
	}
	var r spec.Resolved
	err = atomicfile.ReadJSON(last.Recipe(), &r)
	return cmp.Or(r.Identity, dir.Agent(name).Identity()), err
}

// UsersOf returns the names of the agents whose last run used a participant home.
func UsersOf(dir statedir.Dir, home string) (names []string) {
	agents, _ := dir.Agents() // with no state directory there are none
	wanted, _ := os.Stat(home)
	for _, a := range agents {
		used, _ := IdentityOf(dir, a.Name())
		if info, err := os.Stat(used); err == nil && os.SameFile(info, wanted) {
			names = append(names, a.Name())
		}
	}
	return names
}

// Budget reads the budget of a participant home. With no file, nothing is limited.
func Budget(home string) (policies.Budget, error) {
	if _, err := participant.LoadIdentity(home); err != nil {
		return policies.Budget{}, err
	}
	data, err := textfile.ReadSmall(home, policies.BudgetFile)
	if errors.Is(err, fs.ErrNotExist) {
		data = []byte("{}")
	} else if err != nil {
		return policies.Budget{}, err
	}
	return policies.ParseBudget(filepath.Join(home, policies.BudgetFile), data)
}

// SetBudget takes from b the fields with these JSON names, and keeps the rest of the
// file. A contact may be the name of an agent in dir.
func SetBudget(dir statedir.Dir, home string, b policies.Budget, fields []string) error {
	if _, err := Budget(home); err != nil {
		return err
	}
	switch {
	case slices.Contains(fields, "help") && !slices.Contains([]string{"on", "contacts", "off"}, b.Help):
		return fmt.Errorf("the help policy is on, contacts or off, not %.40q", b.Help)
	case b.MessagesPerHour < 0 || b.MessagesPerHour >= 1e8 || !(b.SessionMinutes >= 0 && b.SessionMinutes < 1e8):
		return errors.New("a limit is a number below 100 million, or 0 for none")
	}
	contacts, err := contactIDs(dir, b.Contacts)
	if err != nil {
		return err
	}
	changes := map[string]any{
		"help":              b.Help,
		"contacts":          contacts,
		"messages_per_hour": b.MessagesPerHour,
		"session_minutes":   b.SessionMinutes,
	}
	maps.DeleteFunc(changes, func(field string, _ any) bool { return !slices.Contains(fields, field) })
	return merge(home, policies.BudgetFile, changes)
}

func contactIDs(dir statedir.Dir, contacts []string) ([]string, error) {
	ids := []string{}
	for _, contact := range contacts {
		contact = strings.TrimSpace(contact)
		switch {
		case contact == "":
		case olimpyx.IsIdent(contact) && (strings.HasPrefix(contact, "agt_") || strings.HasPrefix(contact, "own_")):
			ids = append(ids, contact)
		default:
			home, err := IdentityOf(dir, contact)
			if err != nil {
				return nil, hint.With(err, "a contact is an id, or the name of an agent that belay status lists")
			}
			identity, err := participant.LoadIdentity(home)
			if err != nil {
				return nil, err
			}
			ids = append(ids, identity.AgentID)
		}
	}
	return ids, nil
}
