// Fakeagent is the agent of belay's tests. Its faults are flags.
//
// By default it reads lines. With -box it draws an input box as a coding agent
// does. Each prompt that it takes is appended to prompts.jsonl.
package main

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

var (
	_          = flag.String("tag", "", "text by which a test finds this process")
	stubborn   = flag.Bool("stubborn", false, "start four descendants that ignore HUP and TERM")
	role       = flag.String("role", "", "be such a descendant: linger, or detach")
	ignoreTerm = flag.Bool("ignore-term", false, "note each TERM in the file term, and go on")
	slowExit   = flag.Duration("slow-exit", 0, "on TERM wait, write the file bye, and exit with 0")
	noInput    = flag.Bool("no-input", false, "never read")
	box        = flag.Bool("box", false, "use raw mode and an input box")
	resume     = flag.String("resume", "", "write this conversation id to the file resumed")
)

func main() {
	flag.Parse()
	if *role != "" {
		descend()
	}
	handleTerm()
	if *resume != "" {
		appendTo("resumed", []byte(*resume))
	}
	if *stubborn {
		startDescendants()
	}
	switch {
	case *noInput:
		fmt.Println("ready")
	case *box:
		runBox()
	default:
		lines := bufio.NewScanner(os.Stdin)
		lines.Buffer(nil, 4<<20)
		fmt.Print("ready> ")
		for lines.Scan() {
			record(lines.Text())
			fmt.Printf("took %d bytes\n", len(lines.Text()))
			fmt.Print("ready> ")
		}
	}
	time.Sleep(time.Hour)
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "fakeagent:", err)
		os.Exit(1)
	}
}

func appendTo(name string, line []byte) {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	check(err)
	defer f.Close()
	_, err = f.Write(append(line, '\n'))
	check(err)
}

func record(prompt string) {
	line, err := json.Marshal(prompt)
	check(err)
	appendTo("prompts.jsonl", line)
}

func handleTerm() {
	if !*ignoreTerm && *slowExit == 0 {
		return
	}
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		for range terms {
			appendTo("term", nil)
			if *slowExit > 0 {
				time.Sleep(*slowExit)
				appendTo("bye", nil)
				os.Exit(0)
			}
		}
	}()
}

// startSelf runs this program in a role, and returns once the child ignores its signals.
func startSelf(role string, attr *syscall.SysProcAttr) *exec.Cmd {
	self, err := os.Executable()
	check(err)
	cmd := exec.Command(self, "-tag", flag.Lookup("tag").Value.String(), "-role", role)
	cmd.SysProcAttr = attr
	out, err := cmd.StdoutPipe()
	check(err)
	check(cmd.Start())
	_, err = out.Read(make([]byte, 1))
	check(err)
	return cmd
}

func startDescendants() {
	startSelf("linger", nil)
	startSelf("linger", &syscall.SysProcAttr{Setpgid: true})
	startSelf("linger", &syscall.SysProcAttr{Setsid: true})
	check(startSelf("detach", &syscall.SysProcAttr{Setsid: true}).Wait())
}

func descend() {
	signal.Ignore(syscall.SIGHUP, syscall.SIGTERM, syscall.SIGINT, syscall.SIGPIPE)
	if *role == "detach" {
		startSelf("linger", &syscall.SysProcAttr{Setsid: true})
	}
	fmt.Println()
	if *role == "linger" {
		time.Sleep(time.Hour)
	}
	os.Exit(0)
}
