package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/term/paneproto"
)

const (
	tapLog     = "tap-events.ndjson"
	castHeader = `{"version":2,"width":80,"height":24,"timestamp":0,"env":{"TERM":"xterm-256color"}}` + "\n"
)

type tap struct {
	pane     string
	bookmark int
}

type recording struct {
	paneproto.Recording
	began time.Time
}

// logged returns the lines of the tap log.
func (d *daemon) logged() ([][]byte, error) {
	log, _ := os.ReadFile(d.path(tapLog))
	if len(log) > logLimit {
		return nil, errFileTooBig
	}
	return slices.Collect(bytes.Lines(log)), nil
}

// publish logs and records output. Once the log is full it does neither.
func (d *daemon) publish(pn *pane, out string) error {
	if out == "" {
		return nil
	}
	lines, err := d.logged()
	if err != nil {
		return err
	}
	seq := uint64(len(lines) + 1)
	e := paneproto.Event{Seq: seq, Kind: paneproto.Output, Session: d.name, PaneID: pn.LocalID, Bytes: out}
	err = appendFile(d.path(tapLog), jsonLine(e), logLimit)
	for _, r := range d.recordings {
		if r.PaneID == nil || *r.PaneID == pn.LocalID {
			err = errors.Join(err, appendFile(r.Path, jsonLine([]any{time.Since(r.began).Seconds(), "o", out}), math.MaxInt64))
		}
	}
	return err
}

// events matches the pane anywhere in a line, so pane-1 also finds pane-10.
func events(lines [][]byte, pane string) []paneproto.Event {
	found := []paneproto.Event{}
	for _, line := range lines {
		var e paneproto.Event
		if bytes.Contains(line, []byte(pane)) && json.Unmarshal(line, &e) == nil {
			found = append(found, e)
		}
	}
	return found
}

func (d *daemon) openTap(p paneproto.Params) (any, error) {
	lines, err := d.logged()
	id := d.nextID("tap")
	d.taps[id] = tap{p.PaneID, len(lines)}
	return paneproto.Tap{
		Session: d.name,
		TapID:   id,
		PaneID:  p.PaneID,
		Events:  events(lines, p.PaneID),
		BackPressure: paneproto.BackPressure{
			MaxPendingEvents: 64,
			Local:            "block_control_response_until_reader_accepts_event",
			Remote:           "bounded_queue_close_slow_reader_on_overflow",
			Ordering:         "monotonic_seq_per_session",
		},
	}, err
}

func (d *daemon) closeTap(p paneproto.Params) (any, error) {
	t, ok := d.taps[p.TapID]
	if p.TapID == "" {
		return nil, paneproto.Refuse(paneproto.MissingTap, "")
	}
	if !ok {
		return nil, paneproto.Refuse(paneproto.TapNotFound, p.TapID)
	}
	delete(d.taps, p.TapID)
	lines, err := d.logged()
	since := events(lines[min(t.bookmark, len(lines)):], t.pane)
	return paneproto.Tap{Session: d.name, TapID: p.TapID, PaneID: t.pane, State: "closed", Events: since}, err
}

func (d *daemon) startRecording(p paneproto.Params) (any, error) {
	id := d.nextID("rec")
	path := cmp.Or(p.Path, d.path("recordings/"+id+".cast"))
	if slices.Contains(strings.Split(path, "/"), "..") {
		return nil, errors.New("InvalidPath")
	}
	r := paneproto.Recording{
		Session: d.name, RecordingID: id, Path: path, Directory: filepath.Dir(path),
		Format: "asciicast-v2", Policy: cmp.Or(p.Policy, "error_back"), FileMode: "600", DirectoryMode: "700",
	}
	if p.PaneID != "" {
		r.PaneID = &p.PaneID
	}
	err := errors.Join(
		os.MkdirAll(r.Directory, 0o700),
		os.Chmod(r.Directory, 0o700),
		os.WriteFile(path, []byte(castHeader), 0o600),
	)
	if err == nil {
		d.recordings[id] = recording{r, time.Now()}
	}
	return r, err
}

func (d *daemon) stopRecording(p paneproto.Params) (any, error) {
	r, ok := d.recordings[p.RecordingID]
	if p.RecordingID == "" {
		return nil, paneproto.Refuse(paneproto.MissingRecording, "")
	}
	if !ok {
		return nil, paneproto.Refuse(paneproto.RecordingNotFound, p.RecordingID)
	}
	delete(d.recordings, p.RecordingID)
	return paneproto.Recording{
		Session: d.name, RecordingID: r.RecordingID, PaneID: r.PaneID, Path: r.Path, State: "stopped",
	}, nil
}
