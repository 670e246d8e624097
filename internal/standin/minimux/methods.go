package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/muxwire"
)

const quietWindow = 150 * time.Millisecond

func (d *daemon) dispatch(method string, p muxwire.Params) (any, error) {
	if p.Session != d.name {
		return nil, muxwire.Refuse(muxwire.SessionMismatch, p.Session)
	}
	switch method {
	case "session.attach", "session.terminate":
		s := muxwire.Session{
			Name: d.name, DaemonPID: os.Getpid(), DaemonAlive: true, CommandCount: d.commands,
			State: "running", ControlSocket: d.socket, LogPath: d.path("daemon.log"),
		}
		if d.ending = method == "session.terminate"; d.ending {
			s.State, s.DaemonAlive = "terminated", false
		}
		return muxwire.SessionResult{Session: s}, nil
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
	return nil, muxwire.Refuse(muxwire.UnsupportedMethod, method)
}

func (d *daemon) nextID(kind string) string {
	d.counters[kind]++
	return fmt.Sprintf("%s-%d", kind, d.counters[kind])
}

func sizeOf(cols, rows uint16) muxwire.Size {
	return muxwire.Size{Cols: cmp.Or(cols, 80), Rows: cmp.Or(rows, 24)}
}

func (d *daemon) create(p muxwire.Params) (any, error) {
	if len(p.Argv) == 0 {
		if p.Command == "" {
			return nil, muxwire.Refuse(muxwire.InvalidPaneCommand, "")
		}
		p.Argv = []string{"sh", "-lc", p.Command}
	}
	if p.Size != nil {
		p.Cols, p.Rows = p.Size.Cols, p.Size.Rows
	}
	id := d.nextID("pane")
	pn, err := spawn(p, sizeOf(p.Cols, p.Rows))
	if err != nil {
		return nil, muxwire.Refuse(muxwire.PaneSpawnFailed, err.Error())
	}
	pn.PaneID, pn.Session, pn.LocalID, pn.State = d.name+":"+id, d.name, id, "open"
	d.panes[id] = pn
	return muxwire.PaneResult{Pane: pn.Pane}, nil
}

func (d *daemon) onPane(method string, p muxwire.Params) (any, error) {
	pn := d.panes[p.PaneID]
	switch {
	case method == "pane.send" && p.Command == "":
		return nil, muxwire.Refuse(muxwire.InvalidCommand, "")
	case method == "pane.send" && p.PaneID == "":
		d.ending = true
		return nil, errors.New("the real daemon would run this in the session shell")
	case p.PaneID == "":
		return nil, muxwire.Refuse(muxwire.MissingPane, "")
	case pn == nil:
		return nil, muxwire.Refuse(muxwire.PaneNotActive, p.PaneID)
	case method == "pane.send":
		return d.send(pn, p.Command)
	case method == "pane.snapshot":
		return muxwire.SnapshotResult{Snapshot: pn.screen.snapshot(pn.PaneID, pn.process())}, nil
	case method == "pane.resize":
		pn.resize(sizeOf(p.Cols, p.Rows))
	default:
		pn.kill()
		pn.State = "closed"
		delete(d.panes, p.PaneID)
	}
	return muxwire.PaneResult{Pane: pn.Pane}, nil
}

// send types first, so a failure afterwards hides a delivery.
func (d *daemon) send(pn *pane, text string) (any, error) {
	pn.write(text)
	pn.InputCount++
	d.commands++
	out := pn.drain(time.Second, quietWindow, transcriptLimit)
	entry := []byte("$ " + text + "\n" + out)
	err := errors.Join(
		appendFile(d.path("visible.txt"), entry, transcriptLimit),
		appendFile(d.path(filepath.Join("panes", pn.LocalID, "visible.txt")), entry, transcriptLimit),
		appendFile(d.path("journal.ndjson"), jsonLine(map[string]string{"kind": "command", "command": text, "visible": out}), logLimit))
	if err == nil {
		err = d.publish(pn, out)
	}
	return muxwire.SendResult{Session: d.name, PaneID: pn.LocalID, Command: text, Stdout: out}, err
}

func (d *daemon) waitIdle(p muxwire.Params) (any, error) {
	pn := d.panes[p.PaneID]
	if p.PaneID == "" {
		return muxwire.Waited(p, "idle", nil)
	} else if pn == nil {
		return muxwire.Waited(p, "unknown", nil)
	}
	start := time.Now()
	for moved := start; time.Since(start) < time.Duration(p.TimeoutMS)*time.Millisecond; time.Sleep(25 * time.Millisecond) {
		if out := pn.drain(0, 0, drainLimit); out != "" {
			moved = time.Now()
			if err := d.publish(pn, out); err != nil {
				return nil, err
			}
		}
		switch process := pn.process(); {
		case process.Status == muxwire.Exited:
			return muxwire.Waited(p, "exited", process.ExitCode)
		case process.Status == muxwire.Signaled:
			return muxwire.Waited(p, "unknown", nil)
		case time.Since(moved) >= quietWindow:
			return muxwire.Waited(p, "idle", nil)
		}
	}
	return muxwire.Waited(p, "timeout", nil)
}
