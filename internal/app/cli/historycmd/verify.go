package historycmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// Verify returns the command `belay verify`.
func Verify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify PATH|NAME|--commits RANGE",
		Short: "Check an export, a run, a report or landed commits against their signatures",
		Long: "Check an export, a run's folder, a zip of either, a report's page, or an agent's run.\n" +
			"Name the first thing that was altered, removed, cut off or added.\n" +
			"With --commits, exit 1 unless each commit of a range has a valid landing statement in refs/notes/belay.\n" +
			"Without --key, only this machine's own keys are trusted.",
		Example: "  belay verify out --key ed25519:3b6a27bc…\n  belay verify dev --generation 2\n" +
			"  belay verify --commits v1.4..main --key belay.pub",
		Annotations:       command.Traits(command.PathArgument),
		ValidArgsFunction: command.CompleteAgentOrPath,
	}
	commits := addCommitFlags(cmd)
	cmd.Args = commits.checkArgs
	asJSON := command.JSONFlag(cmd)
	generation := generationFlag(cmd)
	keys := cmd.Flags().StringArray("key", nil, "trust this public `key`, or the one in this file; repeat it for several")
	cmd.RunE = command.Act(func(ctx context.Context, args []string) error {
		trust, err := trusted(*keys)
		if err != nil {
			return err
		}
		if commits.revisions != "" {
			return commits.verify(ctx, trust, *asJSON)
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
		result.Valid = err == nil
		if *asJSON {
			result.Fault, _ = errors.AsType[*evidence.Fault](err)
			return errors.Join(err, render.JSON(result))
		}
		if result.Valid {
			printVerified(result.Verified)
		}
		return err
	})
	return cmd
}

// evidencePath returns the path to verify. given is a path if it exists, and otherwise an agent's name.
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
	if !v.PageTime.IsZero() {
		fmt.Printf("verified: a report of %s UTC, signed by %s\n", v.PageTime.UTC().Format(time.DateTime), v.Key)
		return
	}
	for _, r := range v.Runs {
		covered := fmt.Sprintf("%s, %s", evidence.Count(int(r.Records), "record"), evidence.Count(r.Artifacts, "artifact"))
		if !r.Ended {
			covered = fmt.Sprintf("it had not ended, and its boot receipt signs %d of its %d records", r.Signed, r.Records)
		}
		if r.Pruned > 0 || r.PrunedRecordings > 0 {
			covered += fmt.Sprintf("; a signed checkpoint stands for %s and %s that were pruned",
				evidence.Count(int(r.Pruned), "record"), evidence.Count(r.PrunedRecordings, "recording"))
		}
		if r.Withheld {
			covered += "; its prompts, answers and recording were withheld"
		}
		fmt.Printf("%s, run %d: intact (%s)\n", scrub.Line(r.Agent, 64), r.Generation, covered)
	}
	fmt.Printf("verified: %s, signed by %s\n", evidence.Count(len(v.Runs), "run"), v.Key)
	if len(v.Unsigned) > 0 {
		render.Say("not part of the export, and not checked: %s", scrub.Line(strings.Join(v.Unsigned, ", "), 400))
	}
}
