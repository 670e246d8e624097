package trace

import "errors"

// Mark names the last record written.
func (w *Writer) Mark() Mark { return Mark{w.head.seq, w.head.hash} }

// Copy writes the plain text of the trace in dir, up to record last or with zero
// to its end, as segments that Read takes.
func Copy(dir string, last uint64, write func(name string, text []byte) error) error {
	var segment []byte
	n := 0
	flush := func() (err error) {
		if n++; len(segment) > 0 {
			err = write(segmentName(n), segment)
		}
		segment = segment[:0]
		return err
	}
	err := Read(dir, func(r Record) error {
		if last == 0 || r.Seq <= last {
			segment = append(segment, r.line...)
		}
		if len(segment) >= segmentSize {
			return flush()
		}
		return nil
	})
	return errors.Join(err, flush())
}
