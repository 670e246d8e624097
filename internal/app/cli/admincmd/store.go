package admincmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/internal/store/statedir"
)

// Store returns the command `belay store`.
func Store() *cobra.Command {
	cmd := command.Group("store", "Encrypt, decrypt and prune traces and recordings")
	cmd.AddCommand(
		&cobra.Command{
			Use:         "keygen FILE",
			Short:       "Make a key for $" + crypt.Variable,
			Example:     "  belay store keygen ~/.config/belay/store.key",
			Annotations: command.Traits(command.PathArgument),
			Args:        cobra.ExactArgs(1),
			RunE: command.Act(func(_ context.Context, args []string) error {
				key, err := crypt.Create(args[0])
				if err == nil {
					render.Say("made %s; back it up, since nothing that it encrypts can be read without it", key.File)
				}
				return err
			}),
		},
		converting(&cobra.Command{
			Use:     "migrate",
			Short:   "Turn encryption on, and encrypt existing files",
			Args:    cobra.NoArgs,
			Example: "  BELAY_KEY_FILE=~/.config/belay/store.key belay store migrate",
		}, func(dir statedir.Dir, _ []string) (rekey.Result, error) { return rekey.Migrate(dir) }),
		converting(&cobra.Command{
			Use:         "rekey NEW_KEY_FILE",
			Short:       "Encrypt everything with another key",
			Annotations: command.Traits(command.PathArgument),
			Args:        cobra.ExactArgs(1),
			Example:     "  belay store rekey ~/.config/belay/new.key",
		}, func(dir statedir.Dir, args []string) (rekey.Result, error) {
			key, err := crypt.Load(args[0])
			if err != nil {
				return rekey.Result{}, err
			}
			return rekey.Rekey(dir, key)
		}),
		converting(&cobra.Command{
			Use:     "decrypt-all",
			Short:   "Turn encryption off, and decrypt everything",
			Example: "  belay store decrypt-all",
			Args:    cobra.NoArgs,
		}, func(dir statedir.Dir, _ []string) (rekey.Result, error) { return rekey.Decrypt(dir) }),
		pruneCommand(),
	)
	return cmd
}

func converting(cmd *cobra.Command, convert func(statedir.Dir, []string) (rekey.Result, error)) *cobra.Command {
	cmd.Long = cmd.Short +
		". Each file is replaced atomically.\n" +
		"The files of running agents are skipped. If any were, or if the command was killed, run it again."
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithState(func(_ context.Context, dir statedir.Dir, args []string) error {
		r, err := convert(dir, args)
		err = render.Result(r, err, *asJSON, printConverted)
		if err != nil {
			return err
		}
		if len(r.Failed) > 0 {
			return errors.New("left as they were: " + scrub.Line(strings.Join(r.Failed, "; "), 4000))
		}
		if len(r.InUse) > 0 {
			return hint.With(fmt.Errorf("in use, and left as they were: %s", strings.Join(r.InUse, ", ")),
				"keep every key, stop or restart those agents, and run this again")
		}
		if given, err := crypt.Load(os.Getenv(crypt.Variable)); err == nil && r.Key == "" {
			render.Say("unset %s, or the next start of an agent turns encryption on again", crypt.Variable)
		} else if err == nil && given.File != r.Key {
			render.Say("now set %s to %s", crypt.Variable, r.Key)
		}
		return nil
	})
	return cmd
}

func printConverted(r rekey.Result) {
	form := "plain"
	if r.Key != "" {
		form = "encrypted with " + r.Key
	}
	fmt.Printf("rewrote %s, and %d needed no change; new records are %s\n", evidence.Count(r.Rewritten, "file"),
		r.Unchanged, form)
	if r.Damaged > 0 {
		render.Say("%s of recordings could not be decrypted, and stay as they were",
			evidence.Count(r.Damaged, "damaged line"))
	}
}
