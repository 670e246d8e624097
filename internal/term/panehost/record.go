package panehost

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/term/paneproto"
)

const maxRecordings = 64

// recorded is a recording in progress. Its session's lock guards it.
type recorded struct {
	paneproto.Recording
	cast    recording.Writer
	lost    error // why something is missing
	stopped bool
}

func (s *session) startRecording(p paneproto.Params) (any, error) {
	size := fit(paneproto.Size{})
	if p.PaneID != "" {
		pn, err := s.pane(p.PaneID)
		if err != nil {
			return nil, err
		}
		size = pn.screen(false).Dimensions
	}
	r, err := s.record(p, size)
	if err != nil {
		return nil, err
	}
	return r.Recording, nil
}

// record starts a recording. A full disk is no error until it is stopped.
func (s *session) record(p paneproto.Params, size paneproto.Size) (*recorded, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.recordings) >= maxRecordings || closed(s.ended) {
		return nil, errors.New("cannot record: the session takes no more recordings")
	}
	id := s.nextID("rec")
	path := cmp.Or(p.Path, filepath.Join(s.host.dir.Session(s.name), "recordings", id+".cast"))
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("cannot record to %s: the path is not absolute", path)
	}
	r := &recorded{
		cast: recording.Writer{Path: path, Cols: int(size.Cols), Rows: int(size.Rows)},
		Recording: paneproto.Recording{
			Session: s.name, RecordingID: id, Path: path, Directory: filepath.Dir(path),
			Format: "asciicast-v2", Policy: "error_back", FileMode: "600", DirectoryMode: "700",
		},
	}
	if p.PaneID != "" {
		r.PaneID = &p.PaneID
	}
	if p.Policy == "stop_recording" || p.Policy == "drop_oldest" {
		r.Policy = p.Policy
	}
	r.lost = r.cast.Create()
	if r.lost != nil && !reserve.Full(r.lost) {
		return nil, fmt.Errorf("cannot record: %w", r.lost)
	}
	s.recordings[id] = r
	return r, nil
}

func (s *session) stopRecording(p paneproto.Params) (any, error) {
	if p.RecordingID == "" {
		return nil, paneproto.Refuse(paneproto.MissingRecording, "recording_id is missing")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.recordings[p.RecordingID]
	if r == nil {
		return nil, paneproto.Refuse(paneproto.RecordingNotFound, p.RecordingID)
	}
	delete(s.recordings, p.RecordingID)
	r.stop()
	if r.lost != nil && r.Policy == "error_back" {
		return nil, paneproto.Refuse(paneproto.RecordingDiskFull, r.lost.Error())
	}
	return paneproto.Recording{
		Session: s.name, RecordingID: r.RecordingID, PaneID: r.PaneID, Path: r.Path, State: "stopped",
	}, nil
}

func (s *session) recordResize(pane string, size paneproto.Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.recordings {
		if r.PaneID != nil && *r.PaneID == pane {
			r.add(func() error { return r.cast.Resize(int(size.Cols), int(size.Rows)) })
		}
	}
}

// add writes an event, unless the recording has stopped.
func (r *recorded) add(write func() error) {
	if r.stopped {
		return
	}
	if err := write(); err != nil {
		r.lost = err
		if r.Policy == "stop_recording" {
			r.stop()
		}
	}
}

func (r *recorded) stop() {
	r.cast.Close()
	r.stopped = true
}
