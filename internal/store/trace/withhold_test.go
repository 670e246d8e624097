package trace

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/store/crypt"
)

func TestACopyWithholdsOnlyTextAndStillChecks(t *testing.T) {
	t.Parallel()
	var ring crypt.Keyring
	ignore := func(Record) error { return nil }
	source, copied := t.TempDir(), t.TempDir()
	w, err := Open(source, ring, ignore)
	for _, kind := range []string{"created", "refused", "turn_prompt", "turn_answer", "turn_closed", "ended"} {
		err = errors.Join(err, w.Append(time.Now(), kind, "data of "+kind))
	}
	var records []Record
	err = errors.Join(err, w.Close(), Read(source, ring, func(r Record) error {
		records = append(records, r)
		return nil
	}))
	var lines [][]byte
	err = errors.Join(err, CopyWithoutText(source, ring, 0, func(_ string, text []byte) error {
		lines = slices.Collect(bytes.Lines(slices.Clone(text)))
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	// intact reports whether lines lead to the mark that a receipt would have signed.
	intact := func(lines [][]byte) bool {
		if err := os.WriteFile(filepath.Join(copied, segmentName(1)), bytes.Join(lines, nil), 0o600); err != nil {
			t.Fatal(err)
		}
		var last Record
		err := Read(copied, ring, func(r Record) error {
			last = r
			return nil
		})
		return err == nil && last.Mark() == w.Mark()
	}
	if !intact(lines) || bytes.Contains(bytes.Join(lines, nil), []byte("data of turn_prompt")) {
		t.Fatalf("the copy is %s", lines)
	}

	for i, r := range records {
		forged := slices.Clone(lines)
		forged[i], _ = standInFor(r)
		if !HoldsText(r.Kind) && intact(forged) {
			t.Errorf("the %s record could be withheld", r.Kind)
		}
	}

	// Change a record, and have the stand-in after it follow from the new one.
	forged := slices.Clone(lines)
	forged[1] = bytes.Replace(lines[1], []byte("data"), []byte("none"), 1)
	var h head
	h.advance(Record{}, forged[1], nil)
	records[2].Prev = h.hash
	forged[2], _ = standInFor(records[2])
	if intact(forged) {
		t.Error("a record in front of a stand-in could be changed")
	}
}
