package keeper

import (
	"encoding/json"
	"io"
	"net/http"

	"github.com/belay/belay/internal/agent/why"
)

// maxQuestion is the longest path.
const maxQuestion = 4096

// serveWhy answers the agent's belay why. The body is the question, and may be empty.
func (k *keeper) serveWhy(w http.ResponseWriter, r *http.Request) {
	question, _ := io.ReadAll(io.LimitReader(r.Body, maxQuestion))
	k.explaining.Lock()
	report, err := why.ForAgent(k.dir, string(question))
	k.explaining.Unlock()
	if err != nil { // its text names belay's own files
		http.Error(w, "the records of this run cannot be read", http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(report) // the agent may have gone
}
