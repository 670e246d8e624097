package transfer

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"github.com/belay/belay/internal/base/rpc"
)

func TestFilesArriveWholeInBothDirections(t *testing.T) {
	near, far := net.Pipe()
	h := rpc.Handlers{}
	spool := NewSpool(t.TempDir(), h)
	defer spool.Close()
	defer rpc.NewConn(far, h).Close()
	conn := rpc.NewConn(near, nil)
	defer conn.Close()
	for _, size := range []int{0, 1, chunkSize, 2*chunkSize + 1} {
		content := make([]byte, size)
		_, _ = rand.Read(content)
		id, err := Upload(t.Context(), conn, func(w io.Writer) error {
			_, err := w.Write(content)
			return err
		})
		var back []byte
		err = errors.Join(err, spool.Take(id, func(r *io.SectionReader) error {
			offered, err := spool.Offer(func(w io.Writer) error {
				_, err := io.Copy(w, r)
				return err
			})
			if err == nil {
				back, err = io.ReadAll(Download(t.Context(), conn, offered))
			}
			return err
		}))
		if err != nil || !bytes.Equal(back, content) {
			t.Errorf("%d of %d bytes came back: %v", len(back), size, err)
		}
	}
	if left := len(spool.incoming) + len(spool.outgoing); left > 0 {
		t.Errorf("%d files are still open", left)
	}
}

func TestAnArchiveHoldsOnlyTheRegularFilesOfItsFolder(t *testing.T) {
	from, to := t.TempDir(), t.TempDir()
	err := errors.Join(os.MkdirAll(from+"/a/b", 0o700), os.WriteFile(from+"/a/b/kept", []byte("text"), 0o600),
		os.WriteFile(from+"/unwanted", nil, 0o600), os.Symlink("a/b/kept", from+"/link"))
	var archive bytes.Buffer
	wanted := func(name string) bool { return name != "unwanted" }
	if err := errors.Join(err, Archive(&archive, from, 4, wanted), Extract(&archive, to, 1<<20)); err != nil {
		t.Fatal(err)
	}
	entries, _ := os.ReadDir(to)
	if text, err := os.ReadFile(to + "/a/b/kept"); err != nil || string(text) != "text" || len(entries) != 1 {
		t.Errorf("got %q and %v: %v", text, entries, err)
	}
	if Archive(io.Discard, from, 3, wanted) == nil {
		t.Error("an archive over its limit was made")
	}
	for _, header := range []tar.Header{
		{Name: "../outside"}, {Name: "link", Typeflag: tar.TypeSymlink, Linkname: ".."}, {Name: "large", Size: 2 << 20},
	} {
		var bad bytes.Buffer
		zipped := gzip.NewWriter(&bad)
		out := tar.NewWriter(zipped)
		err := out.WriteHeader(&header)
		_, writeErr := out.Write(make([]byte, header.Size))
		if err := errors.Join(err, writeErr, out.Close(), zipped.Close()); err != nil {
			t.Fatal(err)
		}
		if Extract(&bad, to, 1<<20) == nil {
			t.Errorf("%s was extracted", header.Name)
		}
	}
}
