package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/supervisor"
)

// This starts an agent in the background, gives it a prompt, waits for its answer and stops it.
func Example() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	client, err := supervisor.NewClient(supervisor.Options{})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	agent := supervisor.Spec{
		Name:      "greeter",
		Substrate: "builtin",
		Command:   []string{"sh", "-c", `while read -r name; do echo "Hello, $name"; done`},
	}
	if _, err := client.Spawn(ctx, agent, false); err != nil {
		panic(err)
	}
	target := supervisor.Target{Name: agent.Name}

	result, err := client.Send(ctx, supervisor.Prompt{Target: target, Text: "world"})
	if err != nil {
		panic(err)
	}
	fmt.Println("delivered:", result.Verdict.OK())

	if _, err := client.Wait(ctx, supervisor.Condition{Target: target, Match: "Hello, world"}); err != nil {
		panic(err)
	}
	status, err := client.Stop(ctx, target, time.Second)
	if err != nil {
		panic(err)
	}
	fmt.Println(status.State, status.EndReason)
	// Output:
	// delivered: true
	// ended stopped
}

// This runs a command in a sandbox, on the program's own standard streams.
func ExampleClient_Run() {
	client, err := supervisor.NewClient(supervisor.Options{})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	noInput, err := os.Open(os.DevNull)
	if err != nil {
		panic(err)
	}
	defer noInput.Close()

	agent := supervisor.Spec{Command: []string{"sh", "-c", "echo working; exit 3"}, Substrate: "plain", Pipes: true}
	streams := supervisor.Foreground{Stdin: noInput, Stdout: os.Stdout, Stderr: os.Stderr}
	status, err := client.Run(context.Background(), agent, streams)
	if err != nil {
		panic(err)
	}
	if status.EndReason == supervisor.EndExited {
		fmt.Println("exit code", *status.ExitCode)
	}
	// Output:
	// working
	// exit code 3
}

// This tells one kind of error from the others.
func ExampleClient_Status_notFound() {
	client, err := supervisor.NewClient(supervisor.Options{})
	if err != nil {
		panic(err)
	}
	defer client.Close()

	_, err = client.Status(context.Background(), supervisor.Target{Name: "nobody"})
	if errors.Is(err, supervisor.ErrNotFound) {
		fmt.Println("no such agent")
	}
	// Output: no such agent
}
