package driver_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/pipe"
	"github.com/belay/belay/internal/keeper/driver/pty"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/driver/typist"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/model/run"
)

// rig is an attached driver on real PTYs or pipes. The test plays both the agent and the person.
type rig struct {
	*testing.T
	driver    driver.Driver
	relay     driver.Relay
	observer  *observe.Observer
	recording string
	// The agent reads agentIn and writes agentOut. The person writes keys and reads display.
	agentIn, agentOut, keys, display *os.File
	// exit closes the agent's ends of its streams.
	exit func()
}

// pair returns two files that the end of the test closes.
func (r *rig) pair(a, b *os.File, err error) (*os.File, *os.File) {
	r.check(err)
	r.Cleanup(func() {
		_ = a.Close()
		_ = b.Close()
	})
	return a, b
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) onPTY(c typist.Config, newRecorder func() *stdio.Recorder) driver.Streams {
	paneMaster, pane := r.pair(proc.OpenPTY())
	master, slave := r.pair(proc.OpenPTY())
	r.keys, r.display = paneMaster, paneMaster
	r.agentIn, r.agentOut = slave, slave
	r.exit = func() { _ = slave.Close() }
	r.driver = pty.New(pty.Config{Config: c, PaneIn: pane, PaneOut: pane, HangUp: func() {}, NewRecorder: newRecorder})
	return driver.Streams{PTY: master, Root: os.Getpid()}
}

func (r *rig) onPipes(c typist.Config, newRecorder func() *stdio.Recorder) (agent driver.Streams) {
	config := pipe.Config{Config: c, NewRecorder: newRecorder}
	var agentErr *os.File
	config.Stdin, r.keys = r.pair(os.Pipe())
	r.display, config.Stdout = r.pair(os.Pipe())
	config.Stderr = config.Stdout
	r.agentIn, agent.Stdin = r.pair(os.Pipe())
	agent.Stdout, r.agentOut = r.pair(os.Pipe())
	agent.Stderr, agentErr = r.pair(os.Pipe())
	r.exit = func() { r.check(errors.Join(r.agentOut.Close(), agentErr.Close())) }
	r.driver = pipe.New(config)
	return agent
}

// onEachDriver runs a test on every driver, with no screen. Package typist tests what a screen adds.
func onEachDriver(t *testing.T, test func(r *rig)) {
	for name, caps := range map[string]driver.Capabilities{"pty": pty.Capabilities(false), "pipe": pipe.Capabilities(false)} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t, recording: filepath.Join(t.TempDir(), "pane.cast")}
			generic, err := harness.Find("generic", "", "")
			r.check(err)
			h, err := harness.New(generic)
			r.check(err)
			r.observer = observe.New(observe.Config{Harness: h, Profile: generic, Capabilities: caps})
			c := typist.Config{Capabilities: caps, Profile: generic, Harness: h, Observer: r.observer}
			newRecorder := func() *stdio.Recorder {
				return stdio.NewRecorder(r.recording, nil, map[string]string{"hunter2hunter2": "[SECRET]"}, nil)
			}
			connect := r.onPipes
			if caps.Terminal {
				connect = r.onPTY
			}
			streams := connect(c, newRecorder)
			r.relay, err = r.driver.Attach(streams)
			r.check(err)
			defer r.relay.Close()
			r.relay.OpenInput()
			test(r)
		})
	}
}

func (r *rig) write(f *os.File, text string) {
	_, err := f.WriteString(text)
	r.check(err)
}

func (r *rig) expect(f *os.File, want string) {
	r.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(f, got)
	if string(got) != want {
		r.Fatalf("read %q, want %q: %v", got, want, err)
	}
}

func TestAPromptGoesInWholeBeforeAPersonsKeys(t *testing.T) {
	onEachDriver(t, func(r *rig) {
		slot, _, err := r.driver.Reserve(r.Context())
		r.check(err)
		r.write(r.keys, "person\n")
		r.check(slot.Prepare("one\ntwo\n", false))
		if o := slot.Send(r.Context(), time.Minute); o.Verdict != run.Sent || o.Err != nil {
			r.Errorf("with no screen, the outcome is %+v", o)
		}
		slot.Release()
		r.expect(r.agentIn, "one\ntwo\nperson\n")
	})
}

func TestASlotIsExclusiveAndTypesNothingUnlessSent(t *testing.T) {
	onEachDriver(t, func(r *rig) {
		slot, _, err := r.driver.Reserve(r.Context())
		r.check(err)
		r.check(slot.Prepare("never", false))
		over, cancel := context.WithCancel(r.Context())
		cancel()
		if _, _, err := r.driver.Reserve(over); !errors.Is(err, stdio.ErrBusy) {
			r.Errorf("a second slot gave %v", err)
		}
		slot.Release()
		if r.driver.Press(r.Context(), []string{"x", "NoSuchKey"}) == nil {
			r.Error("an unknown key was accepted")
		}
		r.check(r.driver.Press(r.Context(), []string{"y", "Enter"}))
		r.expect(r.agentIn, "y\n")
	})
}

func TestOutputIsShownAndObservedAndRecordedWithoutSecrets(t *testing.T) {
	onEachDriver(t, func(r *rig) {
		r.write(r.agentOut, "key hunter2")
		r.expect(r.display, "key hunter2")
		r.write(r.agentOut, "hunter2 end")
		r.exit()
		r.check(r.relay.Drain())
		r.relay.Flush(r.Context())
		r.expect(r.display, "hunter2 end")
		if got := r.observer.OutputSince(0); got != "key hunter2hunter2 end" {
			r.Errorf("the observer has %q", got)
		}
		cast, err := os.ReadFile(r.recording)
		r.check(err)
		if bytes.Contains(cast, []byte("hunter2")) || !bytes.Contains(cast, []byte("[SECRET]")) {
			r.Errorf("the recording is %s", cast)
		}
	})
}
