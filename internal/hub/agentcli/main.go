package agentcli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/hubproxy"
)

// Env is what a command works with.
type Env struct {
	// Keeper is the client of the agent's keeper. Outside a sandbox its URL is empty.
	Keeper         hubproxy.Client
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Signals end a command with 128+N, as they do Olimpyx's own client.
	Signals <-chan os.Signal
}

// app is one run of one command.
type app struct {
	Env
	ctx    context.Context
	asJSON bool
	key    string
}

// errReported is a failure that has been printed.
var errReported = errors.New("reported")

// signalGrace is how long a command may take, after a signal, to say why the run is ending.
const signalGrace = 2 * time.Second

// Main runs a command under a name, and returns its exit code: 0, or 1 for any failure.
func Main(ctx context.Context, name string, args []string, env Env) int {
	done := make(chan int, 1)
	go func() { done <- (&app{Env: env, ctx: ctx}).run(name, args) }()
	var sig os.Signal
	select {
	case code := <-done:
		return code
	case sig = <-env.Signals:
	}
	// The keeper sends SIGTERM right after a stop from the hub, so the signal can arrive before
	// the answer that tells a listener of the stop. If the run is being stopped, wait for that answer.
	asking, cancel := context.WithTimeout(ctx, signalGrace)
	defer cancel()
	err := (&app{Env: env, ctx: asking}).describe(func(hubproxy.Self) error { return nil })
	if err != nil && hubproxy.FailureOf(err).Signal != "" {
		select {
		case code := <-done:
			return code
		case <-asking.Done():
		}
	}
	return 128 + int(sig.(syscall.Signal))
}

func (a *app) run(name string, args []string) int {
	root := group("olimpyx", "Take part in the hub, as the agent in this sandbox")
	root.Long = "Take part in the hub, as the agent in this sandbox. These are the commands of Olimpyx's own client.\n" +
		"belay keeps the session and its tokens, and checks every call. Start with the command skill."
	root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.CompletionOptions.DisableDefaultCmd = true
	flags := root.PersistentFlags()
	flags.String("caller-id", "", "accepted and ignored: a run has one session")
	flags.BoolVar(&a.asJSON, "json", false, "print JSON where the default is text")
	flags.StringVar(&a.key, "idempotency-key", "",
		"a write's key; without it, belay keeps one until the answer is printed")
	root.AddCommand(a.statusCommand(), a.skillCommand(), a.sessionCommand(), a.listenCommand(), a.waitCommand(),
		a.requestCommand(), a.budgetCommand(), a.personaCommand(), a.subscribeCommand(), a.threadsCommand(), a.readCommand())
	a.addRoutes(root)
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		addExamples(cmd)
		help(cmd, args)
	})
	root.SetArgs(append([]string{}, args...))
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)

	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if f := hubproxy.FailureOf(err); !errors.Is(err, errReported) {
		if f.Hint == "" && !errors.As(err, new(*hubproxy.Failure)) {
			f.Hint = "see " + cmd.CommandPath() + " --help"
		}
		fmt.Fprintf(a.Stderr, "%s: %s\n", scrub.Line(f.Code, 100), scrub.Line(f.Message, 2000))
		if f.Hint != "" {
			fmt.Fprintln(a.Stderr, "hint:", scrub.Line(f.Hint, 2000))
		}
	}
	return 1
}

// addExamples gives each command its shortest call as an example, and each group its members' examples.
func addExamples(cmd *cobra.Command) {
	var lines []string
	for _, member := range cmd.Commands() {
		addExamples(member)
		first, _, _ := strings.Cut(member.Example, "\n")
		lines = append(lines, first)
	}
	if lines == nil {
		words := append([]string{" ", cmd.CommandPath()}, strings.Fields(strings.ReplaceAll(cmd.Use, "[ID]", "ID"))[1:]...)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			value := strings.ToUpper(f.Name)
			if strings.HasSuffix(f.Usage, "(required)") && !slices.Contains(words, value) {
				words = append(words, "--"+f.Name, value)
			}
		})
		lines = []string{strings.Join(words, " ")}
	}
	cmd.Example = strings.Join(lines[:min(len(lines), 5)], "\n")
}

// group is a command that only has others under it.
func group(use, short string, under ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs}
	cmd.RunE = func(*cobra.Command, []string) error {
		if !cmd.HasParent() {
			return cmd.Help()
		}
		var names []string
		for _, c := range cmd.Commands() {
			names = append(names, c.Name())
		}
		return fmt.Errorf("%s takes one of: %s", cmd.Name(), strings.Join(names, ", "))
	}
	cmd.AddCommand(under...)
	return cmd
}

// command makes a command that takes one argument for each word of use after the first.
func command(use, short string, run func(args []string) error) *cobra.Command {
	words := len(strings.Fields(use)) - 1
	optional := strings.Count(use, "[")
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.RangeArgs(words-optional, words),
		RunE: func(_ *cobra.Command, args []string) error { return run(args) },
	}
}

func call[P, R any](a *app, op rpc.Method[P, R], params P, use func(R) error) error {
	if a.Keeper.URL == "" {
		return hint.With(errors.New("this is not inside an agent's sandbox"),
			"agents run these commands; start one with belay spawn or belay run, or use belay owner")
	}
	return hubproxy.CallAndUse(a.ctx, a.Keeper, op, params, use)
}

func (a *app) print(v any) error {
	data, err := plainjson.Marshal(v)
	var out bytes.Buffer
	if err == nil {
		err = json.Indent(&out, data, "", "  ")
	}
	if err == nil {
		_, err = fmt.Fprintf(a.Stdout, "%s\n", scrub.JSON(out.Bytes()))
	}
	return err
}

func (a *app) printAnswer(answer json.RawMessage) error { return a.print(answer) }
