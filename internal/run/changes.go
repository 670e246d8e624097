package run

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/gob"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/crypt"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/toolfiles"
)

// SaveToolFiles keeps a baseline until the run ends, as one line that is encrypted like its trace.
func SaveToolFiles(r state.Run, b *toolfiles.Baseline) error {
	key, err := r.Keyring().Key()
	if err != nil {
		return err
	}
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(b); err != nil {
		return err
	}
	line := append(base64.StdEncoding.AppendEncode(nil, data.Bytes()), '\n')
	cipher := crypt.Writer{Key: key}
	if err := atomicfile.Write(r.ToolFiles(), cipher.Line(line)); err != nil {
		return fmt.Errorf("cannot note the files that your tools obey: %w", err)
	}
	return nil
}

func loadToolFiles(r state.Run) (*toolfiles.Baseline, error) {
	line, err := os.ReadFile(r.ToolFiles())
	if err == nil {
		line, _, err = r.Keyring().Reader().Line(line)
	}
	if err != nil {
		return nil, err
	}
	b := new(toolfiles.Baseline)
	return b, gob.NewDecoder(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(line))).Decode(b)
}

// CompareToolFiles reports what has changed since SaveToolFiles. If that baseline is lost, or the keeper was of a
// release that took none, the files of the area are judged by their change times alone.
func CompareToolFiles(r state.Run, a toolfiles.Area, start time.Time, hide func(string) string) toolfiles.Report {
	b, err := loadToolFiles(r)
	if err != nil {
		b = toolfiles.Unknown(a, start)
	}
	return b.Compare(context.Background(), hide)
}
