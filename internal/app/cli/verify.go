package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

func verifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "verify PATH|NAME", Short: "Check an exported folder or a run against its signatures",
		Long: "Check an export, a run's folder, a zip of either or an agent's run, and name the first thing that was\n" +
			"altered, removed, cut off or added. Without --key, only this machine's own keys are trusted.",
		Example: "  belay verify out --key ed25519:3b6a27bc…\n  belay verify dev --generation 2", Args: cobra.ExactArgs(1),
	}
	asJSON, generation := jsonFlag(cmd), generationFlag(cmd)
	keys := cmd.Flags().StringArray("key", nil, "trust this public `key`, or the one in this file; repeat it for several")
	cmd.RunE = act(func(_ context.Context, args []string) error {
		trust, err := trusted(*keys)
		if err != nil {
			return err
		}
		path, err := evidencePath(args[0], *generation)
		if err != nil {
			return err
		}
		result := struct {
			Valid bool            `json:"valid"`
			Fault *evidence.Fault `json:"fault,omitempty"`
			export.Verified
		}{}
		result.Verified, err = export.Verify(path, trust)
		if result.Valid = err == nil; *asJSON {
			result.Fault, _ = errors.AsType[*evidence.Fault](err)
			return errors.Join(err, printJSON(result))
		} else if result.Valid {
			printVerified(result.Verified)
		}
		return err
	})
	return cmd
}

// evidencePath takes a path that exists for itself, and anything else for an agent's name.
func evidencePath(given string, generation int) (string, error) {
	_, missing := os.Stat(given)
	dir, err := statedir.Default()
	if err != nil || spec.CheckName(given) != nil || generation == 0 && export.Holds(given) {
		return given, missing
	}
	last, err := dir.Agent(given).Latest()
	switch {
	case err != nil || last == "" && missing == nil:
		return given, err
	case last == "":
		return "", fmt.Errorf("there is no folder and no agent named %s", given)
	case generation != 0:
		return string(dir.Agent(given).Run(generation)), nil
	}
	return string(last), nil
}

func trusted(given []string) (receipt.Trust, error) {
	trust := receipt.Trust{}
	for _, text := range given {
		key, err := sign.ParsePublic(text)
		if err != nil {
			return nil, err
		}
		trust = append(trust, key)
	}
	if dir, err := statedir.Default(); err == nil && len(given) == 0 {
		for _, path := range []string{os.Getenv(sign.Variable), dir.SigningKey()} {
			if key, err := sign.Load(path); err == nil {
				trust = append(trust, key.Public())
			}
		}
	}
	return trust, nil
}

func printVerified(v export.Verified) {
	for _, r := range v.Runs {
		covered := fmt.Sprintf("%s, %s", evidence.Count(int(r.Records), "record"), evidence.Count(r.Artifacts, "artifact"))
		if !r.Ended {
			covered = fmt.Sprintf("it had not ended, and its boot receipt signs %d of its %d records", r.Signed, r.Records)
		}
		if r.Pruned > 0 || r.PrunedRecordings > 0 {
			covered += fmt.Sprintf("; a signed checkpoint stands for %s and %s that were pruned", evidence.Count(int(r.Pruned), "record"), evidence.Count(r.PrunedRecordings, "recording"))
		}
		fmt.Printf("%s, run %d: intact (%s)\n", scrub.Line(r.Agent, 64), r.Generation, covered)
	}
	fmt.Printf("verified: %s, signed by %s\n", evidence.Count(len(v.Runs), "run"), v.Key)
	if len(v.Unsigned) > 0 {
		say("not part of the export, and not checked: %s", scrub.Line(strings.Join(v.Unsigned, ", "), 400))
	}
}

func keyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "key", Short: "Show or make the key that signs receipts", Example: "  belay key show\n  belay key new ci.key"}
	show := &cobra.Command{
		Use: "show", Short: "Print the public key: that of $" + sign.Variable + ", or else the state directory's",
		Example: "  belay key show > belay.pub", Args: cobra.NoArgs,
	}
	create := &cobra.Command{
		Use: "new FILE", Short: "Make a private key for $" + sign.Variable + ", and print its public key",
		Example: "  belay key new ci.key > ci.pub", Args: cobra.ExactArgs(1),
	}
	printing := func(cmd *cobra.Command, find func(args []string) (sign.Key, error)) *cobra.Command {
		asJSON := jsonFlag(cmd)
		cmd.RunE = act(func(_ context.Context, args []string) error {
			key, err := find(args)
			if err == nil && *asJSON {
				err = printJSON(evidence.Seal{PublicKey: key.Public()})
			} else if err == nil {
				_, err = fmt.Println(key.Public())
			}
			return err
		})
		return cmd
	}
	cmd.AddCommand(printing(show, ownKey), printing(create, func(args []string) (sign.Key, error) { return sign.Create(args[0]) }))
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
