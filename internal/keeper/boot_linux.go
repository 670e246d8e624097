package keeper

import (
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/delivery"
	"github.com/belay/belay/internal/run"
)

// bootPromptTimeout is how long the boot prompt waits for the agent.
const bootPromptTimeout = 2 * time.Minute

func newNonce() string { return strings.ToLower(rand.Text()[:16]) }

// bootPrompt returns the role's instructions with their challenge, and then the
// recipe's prompt. A resumed conversation has had its prompt, but is briefed anew.
func (k *keeper) bootPrompt() (text string, challenged bool) {
	var parts []string
	if seat := k.recipe.Seat; seat.Instructions != "" {
		parts = append(parts, fmt.Sprintf("You are %s, in the role %s, and report to %s.", k.recipe.Name, seat.Role, seat.ReportsTo),
			strings.TrimSpace(k.expand(seat.Instructions)),
			"Before anything else, confirm that you have read this by running the shell command: belay uptake "+k.nonce)
	}
	if challenged = len(parts) > 0; k.recipe.Prompt != "" && k.created.Resume == "" {
		parts = append(parts, k.expand(k.recipe.Prompt))
	}
	return strings.Join(parts, "\n\n"), challenged
}

func (k *keeper) queueBootPrompt() {
	if text, challenged := k.bootPrompt(); text != "" {
		k.journal.Note(run.Briefed{SHA256: delivery.Sum(text), Challenged: challenged})
		k.queue.Add(delivery.Request{ID: run.BootPrompt, Text: text, Timeout: bootPromptTimeout})
	}
}

func (d *door) uptake(w http.ResponseWriter, r *http.Request) {
	nonce, _ := io.ReadAll(io.LimitReader(r.Body, 100))
	if subtle.ConstantTimeCompare(nonce, []byte(d.nonce)) != 1 {
		http.Error(w, "that is not the nonce of this run's boot prompt", http.StatusForbidden)
		return
	}
	if d.journal.Facts().Uptake == run.Unproven {
		d.journal.Note(run.TookUp{})
	}
	w.WriteHeader(http.StatusNoContent)
}
