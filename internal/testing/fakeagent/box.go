package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

var (
	noPaste = flag.Bool("no-paste", false, "do not ask for bracketed paste")
	deaf    = flag.Duration("deaf", 0, "ignore Enter for this long after a paste")
	hooks   = flag.Bool("hooks", false, "report prompts and turns with belay hook")
	garble  = flag.Bool("garble", false, "report a different text from the one taken")
	osc     = flag.Bool("osc", false, "report the state with OSC 7501, if the terminal answers the query")
	hold    = flag.String("hold", "", "after a prompt, work silently while this file exists")
	spinner = flag.String("spinner", "working...", "what to show while working")
	dialog  = flag.Duration("dialog", -1, "show a trust dialog, whose default is No, this long after the start")
	menu    = flag.Bool("menu", false, "show a theme picker, and nothing else")
	asks    = flag.Bool("asks", false, "show the trust dialog after each prompt")
	early   = flag.String("early", "", "take Enter for a newline, or answer it with a hint above or beside the box")
	echo    = flag.Bool("echo", false, "show a paste in full, not as a label")
	lose    = flag.String("lose", "", "lose these bytes of a paste, as FROM-TO")
	tardy   = flag.Duration("tardy", 0, "with -asks and -osc, report the dialog this long before it is drawn")
	freeze  = flag.String("freeze", "",
		"at an enter, or in or after a paste, neither read nor draw while the file frozen exists")
)

// ui is the screen of -box. Keys that reach a dialog or a menu go to the file answers.
type ui struct {
	mu      sync.Mutex
	draft   string
	pasted  time.Time
	asking  bool
	working bool
	// drawing means that a dialog has been reported and not yet drawn, so that keys are lost.
	drawing bool
	reports bool
}

func runBox() {
	_, err := term.MakeRaw(0)
	check(err)
	u := &ui{asking: *menu}
	if !*noPaste {
		fmt.Print("\x1b[?2004h")
	}
	if *osc {
		fmt.Print("\x1b]7501;?\a")
	}
	if *menu {
		fmt.Print("Pick a theme\r\n  dark\r\n  light\r\n")
	} else {
		u.draw()
	}
	if *dialog >= 0 {
		time.AfterFunc(*dialog, u.ask)
	}
	in := bufio.NewReader(os.Stdin)
	for {
		c, err := in.ReadByte()
		if err != nil {
			return
		}
		u.mu.Lock()
		u.key(c, in)
		u.mu.Unlock()
	}
}

// waitWhileExists returns once there is no such file.
func waitWhileExists(file string) {
	for {
		if _, err := os.Stat(file); err != nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func frozenAt(moment string) {
	if *freeze == moment {
		waitWhileExists("frozen")
	}
}

// readUntil reads up to and including end, and returns what came before it.
func readUntil(in *bufio.Reader, end string) string {
	var text []byte
	for !bytes.HasSuffix(text, []byte(end)) {
		c, err := in.ReadByte()
		check(err)
		text = append(text, c)
	}
	return string(text[:len(text)-len(end)])
}

// lossy returns what -lose leaves of a paste.
func lossy(paste string) string {
	var from, to int
	if _, err := fmt.Sscanf(*lose, "%d-%d", &from, &to); err != nil {
		return paste
	}
	return paste[:from] + paste[min(to, len(paste)):]
}

func (u *ui) key(c byte, in *bufio.Reader) {
	next, _ := in.Peek(min(5, in.Buffered()))
	switch {
	case c == 0x1b && string(next) == "]7501":
		readUntil(in, "\a")
		u.reports = true
		u.report("idle")
		return
	case u.drawing:
		return
	case u.asking:
		appendTo("answers", []byte{c})
		u.asking = *menu || c != 'y'
		if *tardy > 0 && !u.asking {
			u.report("done")
		}
	case c == 0x1b && string(next) == "[200~":
		frozenAt("in")
		paste := readUntil(in, "\x1b[201~")[len(next):]
		u.draft += lossy(paste)
		u.pasted = time.Now()
		if *freeze == "after" {
			u.draw()
			frozenAt("after")
			u.question()
		}
	case c == '\r' && *early != "":
		fmt.Print(map[string]string{
			"newline": "\r\n", "above": "\r\x1b[Kshift+tab sends\r\nbox> " + u.draft, "beside": "   (shift+tab sends)",
		}[*early])
		return
	case c == '\r' && (u.draft == "" || time.Since(u.pasted) < *deaf):
	case c == '\r':
		frozenAt("enter")
		u.submit()
	case c == 0x15:
		u.draft = ""
	case c == 0x05:
	default:
		u.draft += string([]byte{c})
	}
	if in.Buffered() == 0 {
		u.draw()
	}
}

func (u *ui) draw() {
	if u.asking || u.working {
		return
	}
	shown := u.draft
	if *echo {
		shown = strings.ReplaceAll(shown, "\n", "\r\n")
	} else if len(shown) > 30 || strings.ContainsAny(shown, "\n\x1b") {
		shown = fmt.Sprintf("[pasted %d bytes]", len(shown))
	}
	fmt.Printf("\r\x1b[Kbox> %s", shown)
}

func (u *ui) ask() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.question()
}

func (u *ui) question() {
	u.asking, u.drawing = true, false
	fmt.Print("\r\x1b[KTrust this folder? [y/N] ")
}

func (u *ui) submit() {
	prompt := u.draft
	if prompt == "/quit" {
		appendTo("quit", nil)
		os.Exit(0)
	}
	record(prompt)
	u.draft = ""
	if *asks && *tardy > 0 {
		u.asking, u.drawing = true, true
		u.report("blocked")
		fmt.Print("\r\x1b[Kthinking\r\n")
		time.AfterFunc(*tardy, u.ask)
		return
	}
	if *asks {
		u.question()
		return
	}
	u.working = true
	u.report("working")
	fmt.Printf("\r\x1b[Ktook %d bytes\r\n%s", len(prompt), *spinner)
	if *garble {
		prompt = prompt[:len(prompt)/2]
	}
	hook("Prompt", prompt)
	go func() {
		waitWhileExists(*hold)
		u.mu.Lock()
		defer u.mu.Unlock()
		u.working = false
		u.draw()
		u.report("done")
		hook("Done", "")
	}()
}

func (u *ui) report(state string) {
	if u.reports {
		fmt.Printf("\x1b]7501;state=%s:app=fake\a", state)
	}
}

func hook(event, prompt string) {
	if !*hooks {
		return
	}
	payload, err := json.Marshal(struct {
		Prompt string `json:"prompt"`
		ID     string `json:"id"`
	}{prompt, "conversation-1"})
	check(err)
	cmd := exec.Command("belay", "hook", event)
	cmd.Stdin = bytes.NewReader(payload)
	check(cmd.Run())
}
