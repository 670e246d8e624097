package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/term/paneproto"
)

const quietWindow = 150 * time.Millisecond

func (d *daemon) dispatch(method string, p paneproto.Params) (any, error) {
	if p.Session != d.name {
		return nil, paneproto.Refuse(paneproto.SessionMismatch, p.Session)
	}
	switch method {
	case "session.attach", "session.terminate":
		s := paneproto.Session{
			Name: d.name, DaemonPID: os.Getpid(), DaemonAlive: true, CommandCount: d.commands,
			State: "running", ControlSocket: d.socket, LogPath: d.path("daemon.log"),
		}
		d.ending = method == "session.terminate"
		if d.ending {
			s.State, s.DaemonAlive = "terminated", false
		}
		return paneproto.SessionResult{Session: s}, nil
	case "pane.create":
		return d.create(p)
	case "pane.send", "pane.snapshot", "pane.resize", "pane.close":
		return d.onPane(method, p)
	case "agent.wait_idle":
		return d.waitIdle(p)
	case "record.start":
		return d.startRecording(p)
	case "record.stop":
		return d.stopRecording(p)
	case "tap.open":
		return d.openTap(p)
	case "tap.close":
		return d.closeTap(p)
	}
	return nil, paneproto.Refuse(paneproto.UnsupportedMethod, method)
}

func (d *daemon) nextID(kind string) string {
	d.counters[kind]++
	return fmt.Sprintf("%s-%d", kind, d.counters[kind])
}

func sizeOf(cols, rows uint16) paneproto.Size {
	return paneproto.Size{Cols: cmp.Or(cols, 80), Rows: cmp.Or(rows, 24)}
}

func (d *daemon) create(p paneproto.Params) (any, error) {
	if len(p.Argv) == 0 {
		if p.Command == "" {
			return nil, paneproto.Refuse(paneproto.InvalidPaneCommand, "")
		}
		p.Argv = []string{"sh", "-lc", p.Command}
	}
	if p.Size != nil {
		p.Cols, p.Rows = p.Size.Cols, p.Size.Rows
	}
	id := d.nextID("pane")
	pn, err := spawn(p, sizeOf(p.Cols, p.Rows))
	if err != nil {
		return nil, paneproto.Refuse(paneproto.PaneSpawnFailed, err.Error())
	}
	pn.PaneID = d.name + ":" + id
	pn.Session = d.name
	pn.LocalID = id
	pn.State = "open"
	d.panes[id] = pn
	return paneproto.PaneResult{Pane: pn.Pane}, nil
}

func (d *daemon) onPane(method string, p paneproto.Params) (any, error) {
	pn := d.panes[p.PaneID]
	switch {
	case method == "pane.send" && p.Command == "":
		return nil, paneproto.Refuse(paneproto.InvalidCommand, "")
	case method == "pane.send" && p.PaneID == "":
		d.ending = true
		return nil, errors.New("the real daemon would run this in the session shell")
	case p.PaneID == "":
		return nil, paneproto.Refuse(paneproto.MissingPane, "")
	case pn == nil:
		return nil, paneproto.Refuse(paneproto.PaneNotActive, p.PaneID)
	case method == "pane.send":
		return d.send(pn, p.Command)
	case method == "pane.snapshot":
		return paneproto.SnapshotResult{Snapshot: pn.screen.snapshot(pn.PaneID, pn.process())}, nil
	case method == "pane.resize":
		pn.resize(sizeOf(p.Cols, p.Rows))
	default:
		pn.kill()
		pn.State = "closed"
		delete(d.panes, p.PaneID)
	}
	return paneproto.PaneResult{Pane: pn.Pane}, nil
}

// send types the text before it writes its logs, so it can fail although the text was delivered.
func (d *daemon) send(pn *pane, text string) (any, error) {
	pn.write(text)
	pn.InputCount++
	d.commands++
	out := pn.drain(time.Second, quietWindow, transcriptLimit)
	entry := []byte("$ " + text + "\n" + out)
	journalEntry := jsonLine(map[string]string{"kind": "command", "command": text, "visible": out})
	err := errors.Join(
		appendFile(d.path("visible.txt"), entry, transcriptLimit),
		appendFile(d.path(filepath.Join("panes", pn.LocalID, "visible.txt")), entry, transcriptLimit),
		appendFile(d.path("journal.ndjson"), journalEntry, logLimit),
	)
	if err == nil {
		err = d.publish(pn, out)
	}
	return paneproto.SendResult{Session: d.name, PaneID: pn.LocalID, Command: text, Stdout: out}, err
}

func (d *daemon) waitIdle(p paneproto.Params) (any, error) {
	pn := d.panes[p.PaneID]
	if p.PaneID == "" {
		return paneproto.Waited(p, "idle", nil)
	}
	if pn == nil {
		return paneproto.Waited(p, "unknown", nil)
	}
	timeout := time.Duration(p.TimeoutMS) * time.Millisecond
	start := time.Now()
	moved := start
	for time.Since(start) < timeout {
		if out := pn.drain(0, 0, drainLimit); out != "" {
			moved = time.Now()
			if err := d.publish(pn, out); err != nil {
				return nil, err
			}
		}
		switch process := pn.process(); {
		case process.Status == paneproto.Exited:
			return paneproto.Waited(p, "exited", process.ExitCode)
		case process.Status == paneproto.Signaled:
			return paneproto.Waited(p, "unknown", nil)
		case time.Since(moved) >= quietWindow:
			return paneproto.Waited(p, "idle", nil)
		}
		time.Sleep(25 * time.Millisecond)
	}
	return paneproto.Waited(p, "timeout", nil)
}
