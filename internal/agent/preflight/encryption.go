package preflight

import (
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/crypt"
)

// Encryption checks that a keeper will find the encryption key. It returns no check if encryption is off.
func Encryption(ring crypt.Keyring) []run.Check {
	s, err := ring.Settings()
	if err == nil && s.Current.ID == "" {
		return nil
	} else if err == nil {
		_, err = s.Current.Load()
	}
	return []run.Check{Outcome("encryption", "with "+s.Current.File, err)}
}
