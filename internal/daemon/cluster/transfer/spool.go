package transfer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// A Spool holds the files that are on their way over one connection. It is safe for concurrent use.
type Spool struct {
	dir string

	mu sync.Mutex
	// incoming and outgoing are nil once the Spool is closed.
	incoming, outgoing map[api.FileID]*os.File
	// room is how much more can be uploaded, until a file has been used.
	room int64
}

// NewSpool adds the calls for chunks to h. Its files take room in dir, but have no names there.
func NewSpool(dir string, h rpc.Handlers) *Spool {
	s := &Spool{dir: dir, room: MaxFile, incoming: map[api.FileID]*os.File{}, outgoing: map[api.FileID]*os.File{}}
	api.PutChunk.Handle(h, s.put)
	api.GetChunk.Handle(h, s.get)
	return s
}

var errNoFile = errors.New("this connection has no such file")

func (s *Spool) newFile() (*os.File, error) {
	f, err := os.CreateTemp(s.dir, ".spool-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// add must be called with s.mu held. It closes f if it fails.
func add(files map[api.FileID]*os.File, id api.FileID, f *os.File) error {
	if files == nil || len(files) >= maxOpen {
		return errors.Join(errors.New("this connection has too many files under way"), f.Close())
	}
	files[id] = f
	return nil
}

func (s *Spool) put(_ context.Context, c api.Chunk) (none rpc.None, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.incoming[c.File]
	if f == nil {
		if len(c.File) > maxID {
			return none, errNoFile
		}
		if f, err = s.newFile(); err != nil {
			return none, err
		}
		if err := add(s.incoming, c.File, f); err != nil {
			return none, err
		}
	}
	size, err := f.Seek(0, io.SeekEnd)
	if int64(len(c.Data)) > s.room {
		err = fmt.Errorf("cannot take over %s at once", humanize.IBytes(MaxFile))
	}
	if err == nil {
		_, err = f.Write(c.Data)
	}
	if err != nil {
		delete(s.incoming, c.File)
		s.room += size
		_ = f.Close()
		return none, err
	}
	s.room -= int64(len(c.Data))
	return none, nil
}

// Take passes an uploaded file to use, and then forgets it.
func (s *Spool) Take(id api.FileID, use func(*io.SectionReader) error) error {
	s.mu.Lock()
	f := s.incoming[id]
	delete(s.incoming, id)
	s.mu.Unlock()
	if f == nil {
		return errNoFile
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.room += size
	}()
	return use(io.NewSectionReader(f, 0, size))
}

// Offer returns the ID of a new file, which holds what write writes.
func (s *Spool) Offer(write func(io.Writer) error) (api.FileID, error) {
	f, err := s.newFile()
	if err != nil {
		return "", err
	}
	err = write(f)
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
	}
	if err != nil {
		return "", errors.Join(err, f.Close())
	}
	return s.offer(f)
}

// OfferFile returns the ID of the file at a path.
func (s *Spool) OfferFile(path string) (api.FileID, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	return s.offer(f)
}

func (s *Spool) offer(f *os.File) (api.FileID, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := api.FileID(rand.Text())
	return id, add(s.outgoing, id, f)
}

func (s *Spool) get(_ context.Context, id api.FileID) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.outgoing[id]
	if f == nil {
		return nil, errNoFile
	}
	data, err := io.ReadAll(io.LimitReader(f, chunkSize))
	if len(data) == 0 || err != nil {
		delete(s.outgoing, id)
		_ = f.Close()
	}
	return data, err
}

// Close drops the files that are left.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, files := range []map[api.FileID]*os.File{s.incoming, s.outgoing} {
		for _, f := range files {
			_ = f.Close()
		}
	}
	s.incoming, s.outgoing = nil, nil
}
