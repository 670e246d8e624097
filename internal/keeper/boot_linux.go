package keeper

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"io"
	"log"
	"net/http"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/briefing"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/model/run"
)

// bootPromptTimeout is how long the boot prompt waits for the agent.
const bootPromptTimeout = 2 * time.Minute

func newNonce() string { return strings.ToLower(rand.Text()[:16]) }

// brief returns the agent's briefing, if it is to have one. Standing memory alone is a reason for one
// only where a prompt is sure to be meant for a model: not for a generic program, a headless harness, or on plain.
func (k *keeper) brief(ctx context.Context) (text string, challenged bool) {
	b := briefing.Briefing{Name: k.recipe.Name, Seat: k.recipe.Seat, Skills: k.recipe.Skills}
	b.Seat.Instructions = k.expand(b.Seat.Instructions)
	challenged = k.instructed()
	if challenged {
		b.Nonce = k.nonce
	} else if k.recipe.Harness.Generic || k.observer.blind || k.harness.OwnPrompt(k.recipe.Command).Headless != "" {
		return "", false
	}
	if b.Standing, b.Amnesia = memory.Standing.Call(ctx, k.memory, ""); b.Amnesia != nil {
		log.Printf("cannot read the standing memory: %v", b.Amnesia)
	}
	if !challenged && len(b.Standing) == 0 {
		return "", false
	}
	return b.String(), challenged
}

// queueBootPrompt follows a briefing with the recipe's prompt. A resumed conversation has had its prompt, but is briefed anew.
func (k *keeper) queueBootPrompt(text string, challenged bool) {
	if k.recipe.Prompt != "" && k.created.Resume == "" {
		if text != "" {
			text += "\n\n## What is asked of you now\n\n"
		}
		text += k.expand(k.recipe.Prompt)
	} else if text != "" && !challenged {
		text += "\n\nThis asks nothing of you: wait for your next prompt."
	}
	if text == "" {
		k.stdio.openInput()
		return
	}
	k.journal.Note(run.Briefed{SHA256: run.PromptSum(text), Challenged: challenged})
	delivered := k.queue.Add(delivery.Request{ID: run.BootPrompt, Text: text, Timeout: bootPromptTimeout})
	k.tasks.Go(func() {
		delivered()
		k.stdio.openInput()
	})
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
