package adaptertest

import (
	"context"
	"encoding/json"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"github.com/belay/belay/internal/base/unixsock"
)

const (
	// puppetName is a link to the test binary. A shell would not find it by this name.
	puppetName = "a puppet; $0 #{x}"
	// puppetSocket, beside the link, leads to the test.
	puppetSocket = "test.sock"
)

// order is what the test tells a puppet: to print, perhaps nothing, and then report.
type order struct{ Print string }

// report is all that a puppet knows.
type report struct {
	PID        int
	Argv       []string
	Cols, Rows int
	Input      []byte
}

func init() {
	if filepath.Base(os.Args[0]) == puppetName {
		puppet()
		syscall.Exit(0) // os.Exit would linger for a second under the race detector
	}
}

// puppet serves orders until it is hung up or the test disconnects. It
// survives the end of its input, so that only a signal passes for a hang-up.
func puppet() {
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	_, _ = term.MakeRaw(0) // plain gives a pipe
	conn, err := unixsock.Dial(context.Background(), filepath.Join(filepath.Dir(os.Args[0]), puppetSocket))
	if err != nil {
		return
	}
	input, orders := make(chan []byte), make(chan order)
	go func() {
		for {
			buf := make([]byte, 4096)
			n, err := os.Stdin.Read(buf)
			if err != nil {
				return
			}
			input <- buf[:n]
		}
	}()
	go func() {
		defer close(orders)
		for dec := json.NewDecoder(conn); ; {
			var o order
			if dec.Decode(&o) != nil {
				return
			}
			orders <- o
		}
	}()
	r := report{PID: os.Getpid(), Argv: os.Args}
	for {
		select {
		case <-hangup:
			return
		case b := <-input:
			r.Input = append(r.Input, b...)
		case o, ok := <-orders:
			if !ok {
				return
			}
			_, _ = os.Stdout.WriteString(o.Print)
			r.Cols, r.Rows, _ = term.GetSize(0)
			_ = json.NewEncoder(conn).Encode(r)
		}
	}
}
