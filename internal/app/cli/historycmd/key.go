package historycmd

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// Key returns the command `belay key`.
func Key() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "key",
		Short:   "Show or create the key that signs receipts",
		Example: "  belay key show\n  belay key new ci.key",
	}
	show := &cobra.Command{
		Use:     "show",
		Short:   "Print the public key of $" + sign.Variable + ", or else of the state directory",
		Example: "  belay key show > belay.pub",
		Args:    cobra.NoArgs,
	}
	create := &cobra.Command{
		Use:         "new FILE",
		Short:       "Make a private key for $" + sign.Variable + ", and print its public key",
		Example:     "  belay key new ci.key > ci.pub",
		Annotations: command.Traits(command.PathArgument),
		Args:        cobra.ExactArgs(1),
	}
	asPEM := show.Flags().Bool("pem", false, "print it as PEM, for other tools that check a landing statement")
	printing := func(cmd *cobra.Command, find func(args []string) (sign.Key, error)) *cobra.Command {
		asJSON := command.JSONFlag(cmd)
		cmd.RunE = command.Act(func(_ context.Context, args []string) error {
			key, err := find(args)
			if err == nil && *asJSON {
				err = render.JSON(evidence.Seal{PublicKey: key.Public()})
			} else if err == nil && *asPEM {
				_, err = os.Stdout.Write(key.PublicPEM())
			} else if err == nil {
				_, err = fmt.Println(key.Public())
			}
			return err
		})
		return cmd
	}
	cmd.AddCommand(printing(show, ownKey), printing(create, func(args []string) (sign.Key, error) {
		return sign.Create(args[0])
	}))
	return cmd
}

func ownKey([]string) (sign.Key, error) {
	if given := os.Getenv(sign.Variable); given != "" {
		return sign.Load(given)
	}
	dir, err := statedir.Default()
	if err == nil {
		err = dir.Make()
	}
	if err != nil {
		return sign.Key{}, err
	}
	return sign.Choose("", dir.SigningKey())
}
