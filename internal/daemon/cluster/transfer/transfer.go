package transfer

import (
	"context"
	"crypto/rand"
	"io"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

const (
	chunkSize = 256 << 10
	// MaxFile is the size of the largest file that can be uploaded.
	MaxFile = 4 << 30
	// maxOpen is how many files one connection can have under way.
	maxOpen = 16
	// maxID bounds the length of a file's ID.
	maxID = 64
)

// Upload sends what write writes, and returns the ID by which one call on the same connection can name it.
func Upload(ctx context.Context, c rpc.Caller, write func(io.Writer) error) (api.FileID, error) {
	u := &uploader{id: api.FileID(rand.Text())}
	u.send = func(data []byte) error {
		_, err := api.PutChunk.Call(ctx, c, api.Chunk{File: u.id, Data: data})
		return err
	}
	err := write(u)
	if u.err != nil { // a program that wrote to a pipe has lost the cause
		return "", u.err
	}
	if err != nil {
		return "", err
	}
	return u.id, u.send(u.pending)
}

type uploader struct {
	id      api.FileID
	send    func([]byte) error
	pending []byte
	err     error
}

func (u *uploader) Write(p []byte) (int, error) {
	u.pending = append(u.pending, p...)
	for u.err == nil && len(u.pending) >= chunkSize {
		u.err = u.send(u.pending[:chunkSize])
		u.pending = u.pending[chunkSize:]
	}
	return len(p), u.err
}

// Download returns a reader of a file that a call on the same connection has offered.
func Download(ctx context.Context, c rpc.Caller, id api.FileID) io.Reader {
	return &downloader{next: func() ([]byte, error) { return api.GetChunk.Call(ctx, c, id) }}
}

type downloader struct {
	next    func() ([]byte, error)
	pending []byte
	err     error
}

func (d *downloader) Read(p []byte) (int, error) {
	if len(d.pending) == 0 && d.err == nil {
		d.pending, d.err = d.next()
		if len(d.pending) == 0 && d.err == nil {
			d.err = io.EOF
		}
	}
	n := copy(p, d.pending)
	d.pending = d.pending[n:]
	return n, d.err
}
