package receipt

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// MaxDocument is the size of the largest receipt, recipe or manifest that is read.
const MaxDocument = 32 << 20

func unreadable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &evidence.Fault{Damage: evidence.Removed, Path: path, Why: "it is missing"}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &evidence.Fault{Damage: evidence.Altered, Path: path, Why: err.Error()}
}

// Open reads a signed document into v, and checks it against the key that it names.
func Open(path string, v evidence.Sealed) error {
	text, err := nolink.Read(path, MaxDocument)
	if err != nil {
		return unreadable(path, err)
	}
	if err = sign.Open(text, v); errors.Is(err, evidence.ErrUnsigned) {
		return &evidence.Fault{Damage: evidence.Untrusted, Path: path, Why: err.Error()}
	} else if err != nil {
		return &evidence.Fault{Damage: evidence.Altered, Path: path, Why: err.Error()}
	}
	return nil
}

// load returns whatever could be read, whether or not it is intact.
func load[T evidence.Boot | evidence.Closing](path string) (*T, error) {
	v := new(T)
	err := Open(path, any(v).(evidence.Sealed))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return v, err
}

// Trust lists the keys whose signatures count. Nil takes any, and so proves only that the files agree with one another.
type Trust []evidence.PublicKey

// Check refuses a document at path that another key signed.
func (t Trust) Check(path string, s evidence.Seal) error {
	if t == nil || slices.Contains(t, s.PublicKey) {
		return nil
	}
	return hint.With(&evidence.Fault{Damage: evidence.Untrusted, Path: path, Why: "it is signed by another key, " + string(s.PublicKey)},
		"give --key what belay key show prints where the runs were made; a key taken from the evidence itself proves nothing")
}

// CheckDigest compares what was read of a file with what was signed.
func CheckDigest(path string, want, got nolink.Digest, err error) error {
	switch {
	case errors.Is(err, nolink.ErrTooLarge):
		return &evidence.Fault{Damage: evidence.Altered, Path: path, Why: fmt.Sprintf("it has more than the %d bytes that were signed", want.Size)}
	case err != nil:
		return unreadable(path, err)
	case got.Size < want.Size:
		return &evidence.Fault{Damage: evidence.CutOff, Path: path, Why: fmt.Sprintf("it has %d of the %d bytes that were signed", got.Size, want.Size)}
	case got.SHA256 != want.SHA256:
		return &evidence.Fault{Damage: evidence.Altered, Path: path, Why: "its content is not what was signed"}
	}
	return nil
}

// CheckFile is CheckDigest for a plain file.
func CheckFile(path string, want nolink.Digest) error {
	got, err := nolink.Sum(path, want.Size)
	return CheckDigest(path, want, got, err)
}

// Checked is a run that was found intact.
type Checked struct {
	Agent      string `json:"agent"`
	Generation int    `json:"generation"`
	// Ended is false for a run that goes on. Only the first Signed of its Records are then under a signature.
	Ended     bool   `json:"ended"`
	Records   uint64 `json:"records"`
	Signed    uint64 `json:"records_signed"`
	Artifacts int    `json:"artifacts"`
	// Pruned is how many of the Records a signed checkpoint stands for, and PrunedRecordings how many parts of the recording.
	Pruned           uint64             `json:"records_pruned,omitempty"`
	PrunedRecordings int                `json:"recordings_pruned,omitempty"`
	Key              evidence.PublicKey `json:"public_key,omitempty"`
}

// Verify checks a run's folder, whose path holds no link. It may lack a closing receipt only if the run is live.
func Verify(dir statedir.Run, trust Trust, live bool) (Checked, error) {
	closing, err := load[evidence.Closing](dir.ClosingReceipt()) // first, since the boot receipt can change until there is one
	boot, bootErr := load[evidence.Boot](dir.BootReceipt())
	if closing == nil && live {
		err = nil
	}
	if boot != nil && bootErr != nil {
		return Checked{}, bootErr
	} else if closing == nil && !live {
		return Checked{}, &evidence.Fault{Damage: evidence.Removed, Path: dir.ClosingReceipt(), Why: "the run is over, and has no closing receipt"}
	} else if err != nil {
		return Checked{}, err
	}
	var checked Checked
	var headers []evidence.Header
	for _, r := range signedParts(dir, boot, closing) {
		if err := r.check(dir, trust); err != nil {
			return checked, err
		}
		headers, checked.Key, checked.Signed = append(headers, r.Header), r.PublicKey, r.Trace.Seq
	}
	f, err := walkTrace(dir, headers...)
	pruned, unsigned := loadCheckpoint(dir, checked.Key, trust)
	if unsigned != nil {
		return checked, unsigned
	} else if err == nil && f.gap.Records() > pruned.Gap.Records() {
		return checked, &evidence.Fault{Damage: evidence.Removed, Path: dir.Checkpoint(), Why: "the trace has a gap that it does not sign"}
	}
	checked.Pruned, checked.PrunedRecordings = pruned.Gap.Records(), len(pruned.Recordings)
	checked.Agent, checked.Generation, checked.Records, checked.Ended = f.Name, f.Generation, f.records, closing != nil
	if err != nil || closing == nil {
		return checked, err
	}
	switch {
	case boot == nil && closing.BootSignature != nil:
		return checked, bootErr
	case boot != nil && !bytes.Equal(boot.Signature, closing.BootSignature):
		return checked, &evidence.Fault{Damage: evidence.Altered, Path: dir.BootReceipt(), Why: "it is not the one that the closing receipt names"}
	case f.records > closing.Trace.Seq:
		return checked, &evidence.Fault{Damage: evidence.Added, Path: traceOf(dir), Why: fmt.Sprintf("record %d comes after the last that was signed", closing.Trace.Seq+1)}
	}
	checked.Artifacts, err = checkFiles(closing, dir, pruned)
	return checked, err
}

// signedPart is what both receipts have.
type signedPart struct {
	evidence.Header
	evidence.Seal
	path, kind, recipe string
}

func signedParts(dir statedir.Run, b *evidence.Boot, c *evidence.Closing) (parts []signedPart) {
	if b != nil {
		parts = append(parts, signedPart{b.Header, b.Seal, dir.BootReceipt(), evidence.BootKind, b.RecipeSHA256})
	}
	if c != nil {
		parts = append(parts, signedPart{c.Header, c.Seal, dir.ClosingReceipt(), evidence.ClosingKind, c.RecipeSHA256})
	}
	return parts
}

func (p signedPart) check(dir statedir.Run, trust Trust) error {
	if err := trust.Check(p.path, p.Seal); err != nil {
		return err
	} else if p.Kind != p.kind {
		return &evidence.Fault{Damage: evidence.Altered, Path: p.path, Why: "it is not a " + p.kind + " receipt"}
	}
	got, err := nolink.Sum(dir.Recipe(), MaxDocument)
	return CheckDigest(dir.Recipe(), nolink.Digest{SHA256: p.recipe}, got, err)
}

func checkFiles(c *evidence.Closing, dir statedir.Run, pruned checkpoint) (artifacts int, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Recordings)) {
		path := filepath.Join(string(dir), filepath.Join("/", name))
		got, err := recording.Copy(io.Discard, path, dir.Keyring())
		if errors.Is(err, fs.ErrNotExist) && pruned.Recordings[name] == c.Recordings[name] {
			continue
		}
		if err := CheckDigest(path, c.Recordings[name], got, err); err != nil {
			return 0, err
		}
	}
	for _, a := range c.Artifacts {
		if a.Skipped != "" {
			continue
		}
		if err := CheckFile(filepath.Join(dir.Artifacts(), filepath.Join("/", a.Path)), nolink.Digest{SHA256: a.SHA256, Size: a.Size}); err != nil {
			return 0, err
		}
		artifacts++
	}
	return artifacts, nil
}

func traceOf(dir statedir.Run) string { return filepath.Join(string(dir), "trace") }

type walked struct {
	run.Facts
	records uint64
	gap     run.Gap
}

// walkTrace checks a trace's chain, and that it holds the records that receipts name.
func walkTrace(dir statedir.Run, signed ...evidence.Header) (w walked, err error) {
	var fault error
	var kind string
	w.Facts, err = runlog.Replay(dir, func(r trace.Record, e run.Event, _ *run.Facts) {
		if pruned, ok := e.(*run.Pruned); ok {
			w.gap = pruned.Gap
		}
		w.records, kind = r.Seq, r.Kind
		for _, h := range signed {
			if fault == nil && h.Trace.Seq == r.Seq && h.Trace != r.Mark() {
				fault = &evidence.Fault{Damage: evidence.Altered, Path: traceOf(dir), Why: fmt.Sprintf("record %d (%s), or one before it, is not what the %s receipt signed", r.Seq, kind, h.Kind)}
			}
		}
	})
	switch locked, isLocked := errors.AsType[crypt.Locked](err); {
	case fault != nil:
		return w, fault
	case isLocked:
		return w, hint.With(&evidence.Fault{Damage: evidence.Unreadable, Path: traceOf(dir), Why: locked.Error()}, "%s", hint.Of(locked))
	case errors.Is(err, trace.ErrUnchained):
		return w, &evidence.Fault{Damage: evidence.Altered, Path: traceOf(dir), Why: fmt.Sprintf("record %d (%s) is not the one that record %d follows from", w.records, kind, w.records+1)}
	case errors.Is(err, trace.ErrGap) || errors.Is(err, fs.ErrNotExist):
		return w, &evidence.Fault{Damage: evidence.Removed, Path: traceOf(dir), Why: fmt.Sprintf("record %d is not in its place", w.records+1)}
	case err != nil:
		return w, &evidence.Fault{Damage: evidence.Altered, Path: traceOf(dir), Why: fmt.Sprintf("record %d cannot be read: %v", w.records+1, err)}
	}
	for _, h := range signed {
		if w.records < h.Trace.Seq {
			return w, &evidence.Fault{Damage: evidence.CutOff, Path: traceOf(dir), Why: fmt.Sprintf("it ends at record %d, and the %s receipt signed %d", w.records, h.Kind, h.Trace.Seq)}
		}
	}
	return w, nil
}
