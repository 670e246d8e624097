// Package trace is a run's append-only record: JSON lines in numbered
// segments, each line chained to the one before by a hash.
//
// The hash is of the line's plain text without its newline, so a line can be
// encrypted, and segments pruned behind a checkpoint, with no change to the rest.
package trace

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/crypt"
)

// Version is the format of a record.
const Version = 1

// The ways in which a chain breaks.
var (
	ErrGap       = errors.New("the trace has a gap")
	ErrUnchained = errors.New("does not follow from the one before it")
)

// Record is one line of a trace.
type Record struct {
	V    int       `json:"v"`
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	// Prev is the SHA-256 of the line before, in hex, and "" in the first.
	Prev string `json:"prev"`
	// Skip follows a prompt or an answer, and is the SHA-256 of the last line before them.
	Skip string          `json:"skip,omitempty"`
	Kind string          `json:"kind"`
	Data json.RawMessage `json:"data"`

	hash         string
	line, stored []byte
	segment      int
}

// Mark identifies the record. That of a stand-in has no hash, since it only claims one.
func (r Record) Mark() run.Mark {
	if r.Kind == Withheld {
		return run.Mark{Seq: r.Seq}
	}
	return run.Mark{Seq: r.Seq, Hash: r.hash}
}

// maxLine bounds the memory that a trace from elsewhere can make a reader use.
const maxLine = 16 << 20

// head is the end of a chain.
type head struct {
	seq     uint64
	hash    string
	segment int
	size    int64 // of the whole lines in that segment, as they are stored
	// beforeText is set after a prompt or an answer, and is the next record's Skip.
	beforeText string
	// withheld means that there has been a stand-in since then.
	withheld bool
}

func (h *head) advance(r Record, line, stored []byte) {
	h.followText(r)
	sum := sha256.Sum256(line[:len(line)-1])
	h.seq++
	h.hash = hex.EncodeToString(sum[:])
	h.size += int64(len(stored))
	if r.Kind == Withheld {
		var claim standIn
		_ = json.Unmarshal(r.Data, &claim) // the next record does not follow from a bad one
		h.hash = claim.SHA256
	}
}

func segmentName(n int) string { return fmt.Sprintf("trace-%06d.jsonl", n) }

func segmentPath(dir string, n int) string { return filepath.Join(dir, segmentName(n)) }

// Read calls each for every record of the trace in dir, checking the chain as
// it goes. It skips a torn last line; any other damage is an error.
func Read(dir string, ring crypt.Keyring, each func(Record) error) error {
	_, err := read(dir, ring, each)
	return err
}

func read(dir string, ring crypt.Keyring, each func(Record) error) (head, error) {
	h := head{segment: 1}
	err := h.readOn(dir, ring.Reader(), each)
	return h, err
}

// readOn reads what follows h.
func (h *head) readOn(dir string, keys *crypt.Reader, each func(Record) error) error {
	segments, err := Segments(dir)
	if len(segments) == 0 {
		return err
	}
	last := segments[len(segments)-1].Number
	for {
		if _, err := h.leap(dir, each); err != nil {
			return err
		}
		err := h.readSegment(segmentPath(dir, h.segment), keys, each)
		if errors.Is(err, os.ErrNotExist) { // it may have been pruned just now
			leapt, _ := h.leap(dir, each)
			if leapt {
				continue
			}
		}
		if err != nil || h.segment >= last {
			return err
		}
		h.segment++
		h.size = 0
	}
}

func (h *head) readSegment(path string, keys *crypt.Reader, each func(Record) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewReader(io.NewSectionReader(f, h.size, segmentSize+maxLine))
	for number := 1; ; number++ {
		stored, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var r Record
		var line []byte
		if err == nil {
			line, _, err = keys.Line(stored)
		}
		if err == nil {
			r, err = h.check(line)
		}
		next := *h
		if err == nil {
			next.advance(r, line, stored)
			r.hash = next.hash
			r.line, r.stored = line, stored
			r.segment = h.segment
			err = each(r)
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
		*h = next
	}
}

func (h *head) check(line []byte) (r Record, err error) {
	err = json.Unmarshal(line, &r)
	switch {
	case err != nil:
		return r, fmt.Errorf("not a trace record: %w", err)
	case r.V != Version:
		return r, fmt.Errorf("the record has version %d, and this belay reads %d", r.V, Version)
	case r.Seq != h.seq+1:
		return r, fmt.Errorf("found record %d where %d belongs: %w", r.Seq, h.seq+1, ErrGap)
	case r.Prev != h.hash:
		return r, fmt.Errorf("record %d %w", r.Seq, ErrUnchained)
	}
	return r, h.checkSkip(r)
}

// Segment returns the number of the segment that holds the record.
func (r Record) Segment() int { return r.segment }

// A Segment is one file of a trace.
type Segment struct {
	Number int
	Path   string
}

// Segments lists the segments in dir, in order.
func Segments(dir string) (all []Segment, err error) {
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), "trace-") || !strings.HasSuffix(e.Name(), ".jsonl") {
			continue
		}
		s := Segment{Path: filepath.Join(dir, e.Name())}
		_, _ = fmt.Sscanf(e.Name(), "trace-%d", &s.Number)
		if e.Name() != segmentName(s.Number) || s.Number < 1 || !e.Type().IsRegular() {
			return nil, fmt.Errorf("%s is not a regular file with a segment's name", s.Path)
		}
		all = append(all, s)
	}
	return all, err
}
