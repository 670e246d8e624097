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
	"time"

	"github.com/belay/belay/internal/base/fspath"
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

func faultf(damage evidence.Damage, path, format string, args ...any) error {
	return &evidence.Fault{Damage: damage, Path: path, Why: fmt.Sprintf(format, args...)}
}

func unreadable(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return faultf(evidence.Removed, path, "it is missing")
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return faultf(evidence.Altered, path, "%v", err)
}

// Open reads a signed document into v, and checks it against the key that it names.
func Open(path string, v evidence.Sealed) error {
	text, err := nolink.Read(path, MaxDocument)
	if err != nil {
		return unreadable(path, err)
	}
	err = sign.Open(text, v)
	if errors.Is(err, evidence.ErrUnsigned) {
		return faultf(evidence.Untrusted, path, "%v", err)
	}
	if err != nil {
		return faultf(evidence.Altered, path, "%v", err)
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

// Trust lists the keys whose signatures count.
// Nil takes any, and so proves only that the files agree with one another.
type Trust []evidence.PublicKey

// Check refuses a document at path that another key signed.
func (t Trust) Check(path string, s evidence.Seal) error {
	if t == nil || slices.Contains(t, s.PublicKey) {
		return nil
	}
	err := faultf(evidence.Untrusted, path, "it is signed by another key, %s", s.PublicKey)
	return hint.With(err, "give --key what belay key show prints where the runs were made; "+
		"a key taken from the evidence itself proves nothing")
}

// CheckDigest compares what was read of a file with what was signed.
func CheckDigest(path string, want, got nolink.Digest, err error) error {
	switch {
	case errors.Is(err, nolink.ErrTooLarge):
		return faultf(evidence.Altered, path, "it has more than the %d bytes that were signed", want.Size)
	case err != nil:
		return unreadable(path, err)
	case got.Size < want.Size:
		return faultf(evidence.CutOff, path, "it has %d of the %d bytes that were signed", got.Size, want.Size)
	case got.SHA256 != want.SHA256:
		return faultf(evidence.Altered, path, "its content is not what was signed")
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
	// Pruned is how many of the Records a signed checkpoint stands for.
	// PrunedRecordings is the same for the parts of the recording.
	Pruned           uint64             `json:"records_pruned,omitempty"`
	PrunedRecordings int                `json:"recordings_pruned,omitempty"`
	Key              evidence.PublicKey `json:"public_key,omitempty"`
	// Withheld means that it is a private run, exported without its prompts, answers, recipe and recording.
	Withheld bool `json:"withheld,omitempty"`
}

// amendPatience is how long Verify waits for the signature over records that belay is adding to an ended run.
const amendPatience = 3 * time.Second

// Verify checks a run's folder, whose path holds no link. It may lack a closing receipt only if the run is live.
func Verify(dir statedir.Run, trust Trust, live bool) (Checked, error) {
	for deadline := time.Now().Add(amendPatience); ; time.Sleep(20 * time.Millisecond) {
		closing := nolink.Stamp(dir.ClosingReceipt())
		checked, err := verifyOnce(dir, trust, live)
		if fault, ok := errors.AsType[*evidence.Fault](err); !ok || fault.Damage != evidence.Added {
			return checked, err
		}
		amending := fspath.Exists(dir.Unsigned()) || nolink.Stamp(dir.ClosingReceipt()) != closing
		if !amending {
			return checked, err
		}
		if time.Now().After(deadline) {
			return checked, hint.With(err, "belay may be adding records, or was killed as it did: run belay status, "+
				"which has those signed if the run's signing key is still there, and verify again")
		}
	}
}

func verifyOnce(dir statedir.Run, trust Trust, live bool) (Checked, error) {
	// The closing receipt is read first, since the boot receipt can change until there is one.
	closing, err := load[evidence.Closing](dir.ClosingReceipt())
	boot, bootErr := load[evidence.Boot](dir.BootReceipt())
	if closing == nil && live {
		err = nil
	}
	switch {
	case boot != nil && bootErr != nil:
		return Checked{}, bootErr
	case closing == nil && !live:
		return Checked{}, faultf(evidence.Removed, dir.ClosingReceipt(), "the run is over, and has no closing receipt")
	case err != nil:
		return Checked{}, err
	}
	checked := Checked{Withheld: isWithheld(dir)}
	var headers []evidence.Header
	for _, r := range signedParts(dir, boot, closing) {
		if err := r.check(dir, trust, checked.Withheld); err != nil {
			return checked, err
		}
		headers = append(headers, r.Header)
		checked.Key = r.PublicKey
		checked.Signed = r.Trace.Seq
	}
	f, err := walkTrace(dir, headers...)
	pruned, unsigned := loadCheckpoint(dir, checked.Key, trust)
	if unsigned != nil {
		return checked, unsigned
	}
	if err == nil && f.gap.Records() > pruned.Gap.Records() {
		return checked, faultf(evidence.Removed, dir.Checkpoint(), "the trace has a gap that it does not sign")
	}
	checked.Pruned = pruned.Gap.Records()
	checked.PrunedRecordings = len(pruned.Recordings)
	checked.Agent = f.Name
	checked.Generation = f.Generation
	checked.Records = f.records
	checked.Ended = closing != nil
	if err != nil || closing == nil {
		return checked, err
	}
	switch {
	case boot == nil && closing.BootSignature != nil:
		return checked, bootErr
	case boot != nil && !bytes.Equal(boot.Signature, closing.BootSignature):
		return checked, faultf(evidence.Altered, dir.BootReceipt(), "it is not the one that the closing receipt names")
	case f.records > closing.Trace.Seq:
		return checked, faultf(evidence.Added, traceOf(dir),
			"record %d comes after the last that was signed", closing.Trace.Seq+1)
	}
	checked.Artifacts, err = checkFiles(closing, dir, pruned, checked.Withheld)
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

func (p signedPart) check(dir statedir.Run, trust Trust, withheld bool) error {
	if err := trust.Check(p.path, p.Seal); err != nil {
		return err
	}
	if p.Kind != p.kind {
		return faultf(evidence.Altered, p.path, "it is not a %s receipt", p.kind)
	}
	got, err := nolink.Sum(dir.Recipe(), MaxDocument)
	if withheld && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return CheckDigest(dir.Recipe(), nolink.Digest{SHA256: p.recipe}, got, err)
}

func checkFiles(c *evidence.Closing, dir statedir.Run, pruned checkpoint, withheld bool) (artifacts int, err error) {
	for _, name := range slices.Sorted(maps.Keys(c.Recordings)) {
		path := filepath.Join(string(dir), filepath.Join("/", name))
		got, err := recording.Copy(io.Discard, path, dir.Keyring())
		if errors.Is(err, fs.ErrNotExist) && (withheld || pruned.Recordings[name] == c.Recordings[name]) {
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
		path := filepath.Join(dir.Artifacts(), filepath.Join("/", a.Path))
		if err := CheckFile(path, nolink.Digest{SHA256: a.SHA256, Size: a.Size}); err != nil {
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
		w.records = r.Seq
		kind = r.Kind
		for _, h := range signed {
			if fault == nil && h.Trace.Seq == r.Seq && h.Trace != r.Mark() {
				fault = faultf(evidence.Altered, traceOf(dir),
					"record %d (%s), or one before it, is not what the %s receipt signed", r.Seq, kind, h.Kind)
			}
		}
	})
	switch locked, isLocked := errors.AsType[crypt.Locked](err); {
	case fault != nil:
		return w, fault
	case isLocked:
		return w, hint.With(faultf(evidence.Unreadable, traceOf(dir), "%v", locked), "%s", hint.Of(locked))
	case errors.Is(err, trace.ErrUnchained):
		return w, faultf(evidence.Altered, traceOf(dir),
			"record %d (%s) is not the one that record %d follows from", w.records, kind, w.records+1)
	case errors.Is(err, trace.ErrGap) || errors.Is(err, fs.ErrNotExist):
		return w, faultf(evidence.Removed, traceOf(dir), "record %d is not in its place", w.records+1)
	case err != nil:
		return w, faultf(evidence.Altered, traceOf(dir), "record %d cannot be read: %v", w.records+1, err)
	}
	for _, h := range signed {
		if w.records < h.Trace.Seq {
			return w, faultf(evidence.CutOff, traceOf(dir),
				"it ends at record %d, and the %s receipt signed %d", w.records, h.Kind, h.Trace.Seq)
		}
	}
	return w, nil
}
