package git

import (
	"bytes"
	"encoding/gob"
	"os"

	"github.com/belay/belay/internal/base/atomicfile"
)

// encodeGob is for a value that holds names of files, which need not be UTF-8.
func encodeGob(value any) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(value)
	return data.Bytes(), err
}

func saveGob(path string, value any) error {
	data, err := encodeGob(value)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}

func loadGob(path string, into any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(into)
}
