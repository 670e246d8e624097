package historycmd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/tui"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/statedir"
)

// Replay returns the command `belay replay`.
func Replay() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay NAME",
		Short: "Play the recording of an agent's run",
		Long: "Play what a run has written to its terminal so far. With no terminal, print it all at once as\n" +
			"plain text.",
		Example:           "  belay replay dev --speed 4\n  belay replay dev --generation 1 | grep FAIL",
		Annotations:       command.Traits(command.Interactive),
		ValidArgsFunction: command.CompleteAgent,
		Args:              command.OneName,
	}
	var r tui.Recording
	generation := cmd.Flags().Int("generation", 0, "the run number to play (default: the latest)")
	cmd.Flags().Float64Var(&r.Speed, "speed", 1, "play this many `times` as fast")
	command.DurationFlag(cmd, &r.MaxPause, "max-pause", 2*time.Second, "cut longer silences to this; 0 keeps them")
	cmd.RunE = command.WithState(func(ctx context.Context, dir statedir.Dir, args []string) error {
		if r.Speed <= 0 || math.IsNaN(r.Speed) {
			return exit.Usagef("--speed takes a number above 0")
		}
		run, err := runOnDisk(dir, args[0], *generation)
		if err != nil {
			return err
		}
		r.Title = fmt.Sprintf("%s/%d", args[0], run.Generation())
		var damaged int
		r.Events, damaged, err = recording.Read(run.Recording(), run.Keyring())
		if damaged > 0 {
			defer render.Say("skipped %s of the recording", evidence.Count(damaged, "damaged line"))
		}
		switch {
		case err == nil && len(r.Events) == 0:
			return hint.With(errors.New(r.Title+" has no recording"), "belay read %s prints its last screen", args[0])
		case err != nil:
			return err
		case render.AtTerminal():
			return tui.Replay(ctx, r)
		}
		var output strings.Builder
		for _, e := range r.Events {
			output.WriteString(e.Text)
		}
		_, err = fmt.Println(strings.TrimSuffix(scrub.Text(output.String()), "\n"))
		return err
	})
	return cmd
}

// runOnDisk finds a generation of an agent, or with 0 its latest.
func runOnDisk(dir statedir.Dir, name string, generation int) (statedir.Run, error) {
	if err := spec.CheckName(name); err != nil {
		return "", err
	}
	runs, err := dir.Agent(name).Runs()
	if err != nil {
		return "", err
	}
	if len(runs) == 0 {
		return "", hint.With(fmt.Errorf("there is no agent named %q", name), "belay status lists them")
	}
	latest := runs[len(runs)-1]
	for _, r := range runs {
		if r.Generation() == generation || generation == 0 && r == latest {
			return r, nil
		}
	}
	return "", fmt.Errorf("%s has no generation %d: it has %d to %d", name, generation, runs[0].Generation(),
		latest.Generation())
}
