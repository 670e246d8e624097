package receipt

import (
	"errors"
	"log/slog"
	"os"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
)

// AmendTrace lets add write to the trace of a run that has ended, and brings its receipt and its state up to date.
func (s *Signer) AmendTrace(dir statedir.Run, add func(*runlog.Journal)) {
	journal, err := runlog.Open(s.Life.Context(), dir)
	if err != nil {
		slog.Error("cannot open a trace", "run", dir, "err", err)
		journal = runlog.Unwritable(err)
	}
	defer journal.Close()
	r := s.Runs.Current(dir.Agent().Name())
	if r == nil || r.Dir != dir {
		AppendAndResign(dir, journal, add)
		s.Runs.NoteChange()
		return
	}
	journal.Adopt(r.Facts())
	AppendAndResign(dir, journal, add)
	r.Amended(journal.Facts())
}

// FinishAmending signs the records that a supervisor added to an ended run just before it was killed, if there are any.
func (s *Signer) FinishAmending(dir statedir.Run) {
	if fspath.Exists(dir.Unsigned()) {
		s.AmendTrace(dir, func(*runlog.Journal) {})
	}
}

// AppendAndResign lets add write to the journal, and extends the run's closing receipt over the new records.
// Until it has, the run's Unsigned file says where they begin. After a kill or a failure, the next call signs all that
// follows that mark. Without the file, records that lie past the receipt stay unsigned.
func AppendAndResign(dir statedir.Run, j *runlog.Journal, add func(*runlog.Journal)) {
	before := j.Mark()
	if unwritable := before == (run.Mark{}); unwritable || !fspath.Exists(dir.ClosingReceipt()) {
		add(j)
		return
	}
	err := signLeftOver(dir, j)
	if err == nil {
		err = atomicfile.WriteJSON(dir.Unsigned(), before)
	}
	add(j)
	if err = errors.Join(err, resign(dir, before, j)); err != nil {
		slog.Error("cannot amend a closing receipt", "run", dir, "err", err)
		return
	}
	_ = os.Remove(dir.Unsigned()) // the next call finds nothing left to sign
}

// signLeftOver signs the records of an AppendAndResign that was killed or failed.
func signLeftOver(dir statedir.Run, j *runlog.Journal) error {
	var signed run.Mark
	if atomicfile.ReadJSON(dir.Unsigned(), &signed) == nil {
		return resign(dir, signed, j)
	}
	return nil
}

// resign signs a closing receipt anew over what the holder of a journal has added
// since the mark before. One that did not reach to that mark is left as it is,
// and so is one whose trace no longer holds what it signed.
func resign(dir statedir.Run, before run.Mark, j *runlog.Journal) error {
	if j.Mark() == before {
		return nil
	}
	c, err := load[evidence.Closing](dir.ClosingReceipt())
	if err != nil || c.Trace != before {
		return err
	}
	if _, err := walkTrace(dir, c.Header); err != nil {
		return err
	}
	r, err := runlog.LoadRecipe(dir)
	if err != nil {
		return err
	}
	key, err := sign.Choose(r.SigningKey, dir.Agent().State().SigningKey())
	if err != nil || key.Public() != c.PublicKey {
		return errors.Join(err, errors.New("the key of its closing receipt has gone"))
	}
	c.Trace = j.Mark()
	takeSession(c, j.Facts())
	return store(dir, r.SigningKey, dir.ClosingReceipt(), c)
}
