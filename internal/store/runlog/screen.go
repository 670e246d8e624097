package runlog

import (
	"encoding/json"
	"os"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/statedir"
)

// SaveScreen keeps a run's last screen, as one line that is encrypted like its trace. The caller holds the run's lock.
func SaveScreen(r statedir.Run, screen adapters.Screen) error {
	key, err := r.Keyring().Key()
	if err != nil {
		return err
	}
	line, err := json.Marshal(screen)
	if err != nil {
		return err
	}
	cipher := crypt.Writer{Key: key}
	return atomicfile.Write(r.Screen(), cipher.Line(append(line, '\n')))
}

// LastScreen returns what SaveScreen kept.
func LastScreen(r statedir.Run) (screen adapters.Screen, err error) {
	line, err := os.ReadFile(r.Screen())
	if err == nil {
		line, _, err = r.Keyring().Reader().Line(line)
	}
	if err == nil {
		err = json.Unmarshal(line, &screen)
	}
	return screen, err
}
