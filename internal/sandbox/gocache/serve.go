package gocache

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
)

// Command is the argument that makes belay's executable run Serve.
const Command = "__gocache"

// Program returns the value of GOCACHEPROG that runs Serve.
func Program(executable, shared, own string) string {
	words := []string{executable, Command, shared, own}
	for i, word := range words { // the go command knows two kinds of quotes, and no escape
		quote := `"`
		if strings.Contains(word, quote) {
			quote = "'"
		}
		words[i] = quote + word + quote
	}
	return strings.Join(words, " ")
}

// request and response are the messages of the protocol, which "go help cacheprog" describes.
type request struct {
	ID                 int64
	Command            string
	ActionID, OutputID []byte
	BodySize           int64
}

type response struct {
	ID            int64
	Err           string     `json:",omitempty"`
	KnownCommands []string   `json:",omitempty"`
	Miss          bool       `json:",omitempty"`
	OutputID      []byte     `json:",omitempty"`
	Size          int64      `json:",omitempty"`
	Time          *time.Time `json:",omitempty"`
	DiskPath      string     `json:",omitempty"`
}

// Serve answers a go command as its GOCACHEPROG, until that closes it. It looks in own and then in shared, and writes
// only to own. Both have the layout of Go's build cache. It runs inside the sandbox.
func Serve(in io.Reader, out io.Writer, shared, own string) error {
	requests := json.NewDecoder(bufio.NewReader(in))
	responses := json.NewEncoder(out)
	if err := responses.Encode(response{KnownCommands: []string{"get", "put", "close"}}); err != nil {
		return err
	}
	for {
		var r request
		var body []byte
		err := requests.Decode(&r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && r.BodySize > 0 {
			err = requests.Decode(&body)
		}
		if err != nil {
			return fmt.Errorf("cannot read the go command's request: %w", err)
		}
		reply := answer(r, body, folder(shared), folder(own))
		reply.ID = r.ID
		if err := responses.Encode(reply); err != nil || r.Command == "close" {
			return err
		}
	}
}

func answer(r request, body []byte, shared, own folder) response {
	switch {
	case r.Command == "close":
		return response{}
	case r.Command == "get" && len(r.ActionID) > 0:
		if found := own.get(r.ActionID); !found.Miss {
			return found
		}
		return shared.get(r.ActionID)
	case r.Command == "put" && len(r.ActionID) > 0 && len(r.OutputID) > 0:
		if err := own.put(r.ActionID, r.OutputID, body); err != nil {
			return response{Err: err.Error()}
		}
		return response{DiskPath: own.file(r.OutputID, "d")}
	}
	return response{Err: "unknown or incomplete request"}
}

// A folder is a build cache. An action has an entry of kind "a", which names an output, of kind "d".
type folder string

func (f folder) file(id []byte, kind string) string {
	return filepath.Join(string(f), fmt.Sprintf("%02x", id[0]), fmt.Sprintf("%x-%s", id, kind))
}

func (f folder) get(action []byte) response {
	miss := response{Miss: true}
	entry, err := os.ReadFile(f.file(action, "a"))
	if err != nil {
		return miss
	}
	var found response
	var recorded []byte
	var nanoseconds int64
	_, err = fmt.Sscanf(string(entry), "v1 %x %x %d %d", &recorded, &found.OutputID, &found.Size, &nanoseconds)
	if err != nil || string(recorded) != string(action) || len(found.OutputID) == 0 {
		return miss
	}
	found.Time = new(time.Unix(0, nanoseconds))
	found.DiskPath = f.file(found.OutputID, "d")
	if info, err := os.Stat(found.DiskPath); err != nil || !info.Mode().IsRegular() || info.Size() != found.Size {
		return miss
	}
	return found
}

func (f folder) put(action, output, body []byte) error {
	entry := fmt.Appendf(nil, "v1 %x %x %20d %20d\n", action, output, len(body), time.Now().UnixNano())
	if err := write(f.file(output, "d"), body); err != nil {
		return err
	}
	return write(f.file(action, "a"), entry)
}

func write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, data)
}
