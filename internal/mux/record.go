package mux

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/belay/belay/internal/muxwire"
)

const (
	// recordingLimit is the size at which a recording moves to PATH.1 and starts again.
	recordingLimit = 32 << 20
	maxRecordings  = 64
)

// A recording writes asciicast v2, unbuffered, so that it survives the host.
// Its session's lock guards it.
type recording struct {
	muxwire.Recording
	screen  muxwire.Size
	file    *os.File // nil if it could not be made
	size    int64    // of its whole lines
	began   time.Time
	line    []byte
	lost    error // why something is missing
	stopped bool
}

func (s *session) startRecording(p muxwire.Params) (any, error) {
	size := fit(muxwire.Size{})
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
func (s *session) record(p muxwire.Params, size muxwire.Size) (*recording, error) {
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
	r := &recording{screen: size, Recording: muxwire.Recording{
		Session: s.name, RecordingID: id, Path: path, Directory: filepath.Dir(path),
		Format: "asciicast-v2", Policy: "error_back", FileMode: "600", DirectoryMode: "700",
	}}
	if p.PaneID != "" {
		r.PaneID = &p.PaneID
	}
	if p.Policy == "stop_recording" || p.Policy == "drop_oldest" {
		r.Policy = p.Policy
	}
	if r.lost = r.create(); r.lost != nil && !errors.Is(r.lost, syscall.ENOSPC) && !errors.Is(r.lost, syscall.EDQUOT) {
		return nil, fmt.Errorf("cannot record: %w", r.lost)
	}
	s.recordings[id] = r
	return r, nil
}

func (s *session) stopRecording(p muxwire.Params) (any, error) {
	if p.RecordingID == "" {
		return nil, muxwire.Refuse(muxwire.MissingRecording, "recording_id is missing")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.recordings[p.RecordingID]
	if r == nil {
		return nil, muxwire.Refuse(muxwire.RecordingNotFound, p.RecordingID)
	}
	delete(s.recordings, p.RecordingID)
	r.stop()
	if r.lost != nil && r.Policy == "error_back" {
		return nil, muxwire.Refuse(muxwire.RecordingDiskFull, r.lost.Error())
	}
	return muxwire.Recording{Session: s.name, RecordingID: r.RecordingID, PaneID: r.PaneID, Path: r.Path, State: "stopped"}, nil
}

func (s *session) recordResize(pane string, size muxwire.Size) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.recordings {
		if r.PaneID != nil && *r.PaneID == pane {
			r.screen = size
			r.add('r', fmt.Sprintf("%dx%d", size.Cols, size.Rows))
		}
	}
}

func (r *recording) create() error {
	if err := os.MkdirAll(r.Directory, 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(r.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	r.began = time.Now()
	n, err := fmt.Fprintf(f, `{"version":2,"width":%d,"height":%d,"timestamp":%d,"env":{"TERM":"xterm-256color"}}`+"\n",
		r.screen.Cols, r.screen.Rows, r.began.Unix())
	if err != nil {
		_ = f.Close()
		return err
	}
	r.file, r.size = f, int64(n)
	return nil
}

// add writes an event, or drops it whole.
func (r *recording) add(kind byte, text string) {
	if r.stopped {
		return
	}
	if err := r.write(kind, text); err != nil {
		r.lost = err
		if r.Policy == "stop_recording" {
			r.stop()
		}
	}
}

func (r *recording) write(kind byte, text string) error {
	if r.file != nil && r.size >= recordingLimit {
		_ = r.file.Close()
		r.file = nil
		_ = os.Rename(r.Path, r.Path+".1")
	}
	if r.file == nil {
		if err := r.create(); err != nil {
			return err
		}
	}
	r.line = fmt.Appendf(r.line[:0], `[%.6f,"%c","`, time.Since(r.began).Seconds(), kind)
	r.line = append(appendEscaped(r.line, text), "\"]\n"...)
	if _, err := r.file.WriteAt(r.line, r.size); err != nil {
		_ = r.file.Truncate(r.size)
		return err
	}
	r.size += int64(len(r.line))
	return nil
}

func (r *recording) stop() {
	if !r.stopped && r.file != nil {
		_ = r.file.Close()
	}
	r.stopped = true
}

// appendEscaped escapes valid UTF-8 for a JSON string, with no allocation.
func appendEscaped(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	from := 0
	for i := range len(s) {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, from = append(dst, s[from:i]...), i+1
		switch c {
		case '\r':
			dst = append(dst, `\r`...)
		case '\n':
			dst = append(dst, `\n`...)
		case '"', '\\':
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(dst, s[from:]...)
}
