package participant

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
)

const (
	// keyLife is how long the same request counts as a retry, and not as a new one.
	keyLife = 24 * time.Hour
	maxKeys = 1000
)

// Keys is the path of a file with the idempotency keys of an agent's unsettled
// writes. A write that is repeated, even by a later process, gets its first
// key, so the hub does it once.
type Keys string

type pendingKey struct {
	Key       string    `json:"key"`
	CreatedAt time.Time `json:"created_at"`
}

// For returns the key for a request. The key is in the file before For returns.
func (k Keys) For(r Request) (key string, err error) {
	err = k.change(func(pending map[string]pendingKey) {
		p, ok := pending[r.Fingerprint()]
		if !ok {
			if len(pending) >= maxKeys {
				oldest := slices.MinFunc(slices.Collect(maps.Keys(pending)), func(a, b string) int {
					return pending[a].CreatedAt.Compare(pending[b].CreatedAt)
				})
				delete(pending, oldest)
			}
			p = pendingKey{uuid.NewString(), time.Now().UTC()}
		}
		key = p.Key
		pending[r.Fingerprint()] = p
	})
	return key, err
}

// Settle forgets r.Key, once whoever asked has learnt the outcome. The same
// request is then a new one.
func (k Keys) Settle(r Request) error {
	return k.change(func(pending map[string]pendingKey) {
		if pending[r.Fingerprint()].Key == r.Key {
			delete(pending, r.Fingerprint())
		}
	})
}

func (k Keys) change(change func(map[string]pendingKey)) error {
	err := flock.With(string(k)+".lock", func() error {
		var stored map[string]pendingKey
		err := atomicfile.ReadJSON(string(k), &stored)
		// A file that a power cut has damaged holds no key to keep.
		if _, denied := errors.AsType[*fs.PathError](err); denied && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		pending := map[string]pendingKey{}
		maps.Copy(pending, stored)
		maps.DeleteFunc(pending, func(_ string, p pendingKey) bool { return time.Since(p.CreatedAt) > keyLife })
		change(pending)
		return atomicfile.WriteJSON(string(k), pending)
	})
	if err != nil {
		return fmt.Errorf("cannot keep an idempotency key: %w", err)
	}
	return nil
}
