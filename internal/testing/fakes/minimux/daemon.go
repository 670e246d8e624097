package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	pass            = 250 * time.Millisecond
	drainLimit      = 256 << 10
	transcriptLimit = 1 << 20
	logLimit        = 4 << 20 // of the tap log and the journal
)

var errFileTooBig = errors.New("FileTooBig")

// daemon is one session. Only its loop touches it.
type daemon struct {
	name, dir, socket string
	shell             *pane
	panes             map[string]*pane
	counters          map[string]int
	taps              map[string]tap
	recordings        map[string]recording
	commands          uint64
	ending            bool
}

func serve(root, name string, argv []string) error {
	d := &daemon{
		name: name, dir: filepath.Join(root, "sessions", name), socket: socketPath(root, name),
		panes: map[string]*pane{}, counters: map[string]int{}, taps: map[string]tap{}, recordings: map[string]recording{},
	}
	if _, err := os.Stat(d.socket); err == nil && version != "0.1.1" {
		return errors.New("AddressInUse")
	}
	err := errors.Join(os.MkdirAll(d.dir, 0o755), os.WriteFile(d.path("control.path"), []byte(d.socket), 0o644),
		os.WriteFile(d.path("daemon.pid"), []byte(strconv.Itoa(os.Getpid())), 0o644))
	if err != nil {
		return err
	}
	d.shell, err = spawn(paneproto.Params{Argv: argv}, paneproto.Size{Cols: 80, Rows: 24})
	if err != nil {
		return err
	}
	defer d.killChildren()
	d.shell.write("exec 2>&1\n")
	l, err := unixsock.Listen(d.socket)
	if err != nil {
		return err
	}
	defer l.Close()
	waiting := make(chan net.Conn)
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			waiting <- c
		}
	}()
	for ; ; time.Sleep(pass) {
		select {
		case c := <-waiting:
			if err := d.answer(c); err != nil {
				_ = appendFile(d.path("daemon.log"), fmt.Appendf(nil, "control request failed: %v\n", err), logLimit)
			}
		default:
		}
		if _, err := os.Stat(d.path("terminate.request")); err == nil || d.ending {
			return nil
		}
		for _, p := range d.panes {
			_ = d.publish(p, p.drain(0, 0, drainLimit))
		}
	}
}

func (d *daemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) killChildren() {
	d.shell.kill()
	for _, p := range d.panes {
		p.kill()
	}
}

// answer serves a connection's one request. After an error there is no reply.
func (d *daemon) answer(c net.Conn) error {
	defer c.Close()
	if version != "0.1.1" {
		_ = c.SetReadDeadline(time.Now().Add(5 * time.Second))
	}
	line, err := bufio.NewReader(io.LimitReader(c, paneproto.MaxRequest)).ReadBytes('\n')
	if err != nil {
		return err
	}
	req, err := parse(line)
	if err != nil {
		return err
	}
	reply := paneproto.Reply[any]{JSONRPC: "2.0", RequestID: "control-socket", Seq: req.ID}
	result, err := d.dispatch(req.Method, req.Params)
	if err == nil {
		reply.OK = true
		reply.Result = result
	} else if !errors.As(err, &reply.Error) {
		return err
	}
	if version != "0.1.1" {
		_ = c.SetWriteDeadline(time.Now().Add(time.Second))
	}
	return json.NewEncoder(c).Encode(reply)
}

// parse refuses the nulls and repeated keys that Go's decoder lets pass.
func parse(line []byte) (req paneproto.Request, err error) {
	var raw struct{ Params json.RawMessage }
	if err := errors.Join(json.Unmarshal(line, &req), json.Unmarshal(line, &raw)); err != nil || raw.Params == nil {
		return req, err
	}
	params := json.NewDecoder(bytes.NewReader(raw.Params))
	if open, _ := params.Token(); open != json.Delim('{') {
		return req, errors.New("UnexpectedToken")
	}
	seen := map[json.Token]bool{}
	for params.More() {
		var value json.RawMessage
		key, _ := params.Token()
		if params.Decode(&value) != nil || string(value) == "null" || seen[key] {
			return req, errors.New("UnexpectedToken")
		}
		seen[key] = true
	}
	return req, nil
}

// appendFile fails on a file that is over the limit, which the real daemon reads whole.
func appendFile(path string, data []byte, limit int64) error {
	if info, err := os.Stat(path); err == nil && info.Size() > limit {
		return errFileTooBig
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}

func jsonLine(v any) []byte {
	line, _ := json.Marshal(v)
	return append(line, '\n')
}
