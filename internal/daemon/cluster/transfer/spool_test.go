package transfer

import (
	"io"
	"testing"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

func TestTheUploadsOfAConnectionShareOneLimit(t *testing.T) {
	s := NewSpool(t.TempDir(), rpc.Handlers{})
	defer s.Close()
	s.room = 10
	fits := func(id api.FileID, size int) bool {
		_, err := s.put(t.Context(), api.Chunk{File: id, Data: make([]byte, size)})
		return err == nil
	}
	if !fits("a", 6) || !fits("b", 4) || fits("b", 1) {
		t.Error("two files must fill the room, and no more")
	}
	err := s.Take("a", func(*io.SectionReader) error {
		if fits("c", 5) {
			t.Error("a file that is in use took no room")
		}
		return nil
	})
	if err != nil || !fits("d", 10) {
		t.Errorf("the room did not come back: %v", err)
	}
}
