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

	"github.com/belay/belay/internal/cast"
	"github.com/belay/belay/internal/crypt"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/nolink"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/sign"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/trace"
)

// MaxDocument is the size of the largest receipt, recipe or manifest that is read.
const MaxDocument = 32 << 20

// Damage is what has happened to a piece of evidence.
type Damage string

// The kinds of damage.
const (
	Altered   Damage = "altered"
	Removed   Damage = "removed"
	CutOff    Damage = "cut off"
	Added     Damage = "added"
	Untrusted Damage = "untrusted"
	// Unreadable says nothing of the content: it cannot be decrypted here.
	Unreadable Damage = "unreadable"
)

// A Fault is the first thing found wrong.
type Fault struct {
	Damage Damage `json:"damage"`
	Path   string `json:"path"`
	Why    string `json:"why"`
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: %s: %s", f.Damage, f.Path, f.Why) }

// Is makes a Fault of a missing file an fs.ErrNotExist, and one of a missing signature a sign.ErrUnsigned.
func (f *Fault) Is(target error) bool {
	return target == fs.ErrNotExist && f.Damage == Removed || target == sign.ErrUnsigned && f.Why == target.Error()
}

func unreadable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &Fault{Removed, path, "it is missing"}
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &Fault{Altered, path, err.Error()}
}

// Open reads a signed document into v, and checks it against the key that it names.
func Open(path string, v sign.Sealed) error {
	text, err := nolink.Read(path, MaxDocument)
	if err != nil {
		return unreadable(path, err)
	}
	if err = sign.Open(text, v); errors.Is(err, sign.ErrUnsigned) {
		return &Fault{Untrusted, path, err.Error()}
	} else if err != nil {
		return &Fault{Altered, path, err.Error()}
	}
	return nil
}

// load returns whatever could be read, whether or not it is intact.
func load[T Boot | Closing](path string) (*T, error) {
	v := new(T)
	err := Open(path, any(v).(sign.Sealed))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return v, err
}

// Trust lists the keys whose signatures count. Nil takes any, and so proves only that the files agree with one another.
type Trust []sign.Public

// Check refuses a document at path that another key signed.
func (t Trust) Check(path string, s sign.Seal) error {
	if t == nil || slices.Contains(t, s.PublicKey) {
		return nil
	}
	return hint.With(&Fault{Untrusted, path, "it is signed by another key, " + string(s.PublicKey)},
		"give --key what belay key show prints where the runs were made; a key taken from the evidence itself proves nothing")
}

// CheckDigest compares what was read of a file with what was signed.
func CheckDigest(path string, want, got nolink.Digest, err error) error {
	switch {
	case errors.Is(err, nolink.ErrTooLarge):
		return &Fault{Altered, path, fmt.Sprintf("it has more than the %d bytes that were signed", want.Size)}
	case err != nil:
		return unreadable(path, err)
	case got.Size < want.Size:
		return &Fault{CutOff, path, fmt.Sprintf("it has %d of the %d bytes that were signed", got.Size, want.Size)}
	case got.SHA256 != want.SHA256:
		return &Fault{Altered, path, "its content is not what was signed"}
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
	Pruned           uint64      `json:"records_pruned,omitempty"`
	PrunedRecordings int         `json:"recordings_pruned,omitempty"`
	Key              sign.Public `json:"public_key,omitempty"`
}

// Verify checks a run's folder, whose path holds no link. It may lack a closing receipt only if the run is live.
func Verify(dir state.Run, trust Trust, live bool) (Checked, error) {
	closing, err := load[Closing](dir.ClosingReceipt()) // first, since the boot receipt can change until there is one
	boot, bootErr := load[Boot](dir.BootReceipt())
	if closing == nil && live {
		err = nil
	}
	if boot != nil && bootErr != nil {
		return Checked{}, bootErr
	} else if closing == nil && !live {
		return Checked{}, &Fault{Removed, dir.ClosingReceipt(), "the run is over, and has no closing receipt"}
	} else if err != nil {
		return Checked{}, err
	}
	var checked Checked
	var headers []Header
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
		return checked, &Fault{Removed, dir.Checkpoint(), "the trace has a gap that it does not sign"}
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
		return checked, &Fault{Altered, dir.BootReceipt(), "it is not the one that the closing receipt names"}
	case f.records > closing.Trace.Seq:
		return checked, &Fault{Added, traceOf(dir), fmt.Sprintf("record %d comes after the last that was signed", closing.Trace.Seq+1)}
	}
	checked.Artifacts, err = closing.checkFiles(dir, pruned)
	return checked, err
}

// signedPart is what both receipts have.
type signedPart struct {
	Header
	sign.Seal
	path, kind, recipe string
}

func signedParts(dir state.Run, b *Boot, c *Closing) (parts []signedPart) {
	if b != nil {
		parts = append(parts, signedPart{b.Header, b.Seal, dir.BootReceipt(), bootKind, b.RecipeSHA256})
	}
	if c != nil {
		parts = append(parts, signedPart{c.Header, c.Seal, dir.ClosingReceipt(), closingKind, c.RecipeSHA256})
	}
	return parts
}

func (p signedPart) check(dir state.Run, trust Trust) error {
	if err := trust.Check(p.path, p.Seal); err != nil {
		return err
	} else if p.Kind != p.kind {
		return &Fault{Altered, p.path, "it is not a " + p.kind + " receipt"}
	}
	got, err := nolink.Sum(dir.Recipe(), MaxDocument)
	return CheckDigest(dir.Recipe(), nolink.Digest{SHA256: p.recipe}, got, err)
}

func (c *Closing) checkFiles(dir state.Run, pruned checkpoint) (artifacts int, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Recordings)) {
		path := filepath.Join(string(dir), filepath.Join("/", name))
		got, err := cast.Copy(io.Discard, path, dir.Keyring())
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

func traceOf(dir state.Run) string { return filepath.Join(string(dir), "trace") }

type walked struct {
	run.Facts
	records uint64
	gap     trace.Gap
}

// walkTrace checks a trace's chain, and that it holds the records that receipts name.
func walkTrace(dir state.Run, signed ...Header) (w walked, err error) {
	var fault error
	var kind string
	w.Facts, err = run.Replay(dir, func(r trace.Record, e run.Event, _ *run.Facts) {
		if pruned, ok := e.(*run.Pruned); ok {
			w.gap = pruned.Gap
		}
		w.records, kind = r.Seq, r.Kind
		for _, h := range signed {
			if fault == nil && h.Trace.Seq == r.Seq && h.Trace != r.Mark() {
				fault = &Fault{Altered, traceOf(dir), fmt.Sprintf("record %d (%s), or one before it, is not what the %s receipt signed", r.Seq, kind, h.Kind)}
			}
		}
	})
	switch locked, isLocked := errors.AsType[crypt.Locked](err); {
	case fault != nil:
		return w, fault
	case isLocked:
		return w, hint.With(&Fault{Unreadable, traceOf(dir), locked.Error()}, "%s", hint.Of(locked))
	case errors.Is(err, trace.ErrUnchained):
		return w, &Fault{Altered, traceOf(dir), fmt.Sprintf("record %d (%s) is not the one that record %d follows from", w.records, kind, w.records+1)}
	case errors.Is(err, trace.ErrGap) || errors.Is(err, fs.ErrNotExist):
		return w, &Fault{Removed, traceOf(dir), fmt.Sprintf("record %d is not in its place", w.records+1)}
	case err != nil:
		return w, &Fault{Altered, traceOf(dir), fmt.Sprintf("record %d cannot be read: %v", w.records+1, err)}
	}
	for _, h := range signed {
		if w.records < h.Trace.Seq {
			return w, &Fault{CutOff, traceOf(dir), fmt.Sprintf("it ends at record %d, and the %s receipt signed %d", w.records, h.Kind, h.Trace.Seq)}
		}
	}
	return w, nil
}
