package admincmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/login"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/store/statedir"
)

// Login returns the command `belay login`.
func Login() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [HARNESS] [-- ARGUMENT...]",
		Short: "Log in to an agent CLI once, for all its agents",
		Long: "Run an agent CLI's own login, in an empty home. It shows an address that you can open on any\n" +
			"machine. Each agent of that CLI that you start afterwards with no API key shares the login, and\n" +
			"the CLI refreshes it. Your own login of that CLI is not used or changed. Arguments after -- go\n" +
			"to the CLI's login command. With no HARNESS, show which CLIs have a login.",
		Example: "  belay login claude\n  belay login pi -- anthropic\n  belay --host build login codex\n" +
			"  belay login\n  belay login claude --logout",
		Annotations: command.Traits(command.Interactive, command.TrailingCommand),
		Args: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash == 0 || dash > 1 || dash < 0 && len(args) > 1 {
				return errors.New("login takes one harness, and that CLI's own arguments after --")
			}
			return nil
		},
	}
	logout := cmd.Flags().Bool("logout", false, "remove the login, from live agents too")
	status := cmd.Flags().Bool("status", false, "only show whether there is a login, and exit with 1 if not")
	asJSON := command.JSONFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("logout", "status")
	cmd.MarkFlagsMutuallyExclusive("logout", "json")
	cmd.RunE = command.WithState(func(_ context.Context, dir statedir.Dir, args []string) error {
		if len(args) == 0 {
			if *logout {
				return exit.Usagef("--logout needs a harness")
			}
			return printLogins(login.List(dir), *asJSON)
		}
		store, err := login.Open(dir, args[0])
		switch {
		case err != nil:
			return err
		case *logout:
			return logOut(store)
		case *status || *asJSON:
			if err := printLogins([]login.Status{store.Status()}, *asJSON); err != nil || store.Exists() {
				return err
			}
			return exit.Error{Code: exit.CodeFailure}
		}
		return logIn(store, args[1:])
	})
	return cmd
}

func logIn(store login.Store, args []string) error {
	if note := store.Note(); note != "" {
		render.Say("belay: %s", note)
	}
	if err := store.Login(args); err != nil {
		return err
	}
	st := store.Status()
	render.Say("logged in: the %s agents that you start from now on share this login", st.Harness)
	if st.OutrankedBy != "" {
		render.Say("belay: %s is set, and wins over the login; unset it to use the login", st.OutrankedBy)
	}
	return nil
}

func logOut(store login.Store) error {
	before := store.Status()
	if err := store.Logout(); err != nil {
		return fmt.Errorf("cannot remove the login of %s: %w", before.Harness, err)
	}
	if before.LoggedIn {
		render.Say("removed the login of %s; to revoke it too, use your account's settings", before.Harness)
	} else {
		render.Say("%s had no login", before.Harness)
	}
	return nil
}

func printLogins(all []login.Status, asJSON bool) error {
	if asJSON {
		return render.JSON(struct {
			Logins []login.Status `json:"logins"`
		}{all})
	}
	table := render.NewTable()
	for _, st := range all {
		state := "no login"
		if st.LoggedIn {
			state = "logged in, last refreshed " + st.Updated.Local().Format(time.DateTime)
		}
		if st.OutrankedBy != "" {
			state += "; agents use " + st.OutrankedBy
		}
		fmt.Fprintf(table, "%s\t%s\n", st.Harness, state)
	}
	return table.Flush()
}
