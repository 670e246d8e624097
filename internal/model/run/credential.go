package run

import (
	"slices"
	"time"
)

// CredentialSent says that the keeper sent a credential's secret to an origin. It is recorded once for each pair.
type CredentialSent struct {
	Name   string `json:"name"`
	Origin string `json:"origin"`
}

func (CredentialSent) kind() string { return "credential_sent" }

func (e CredentialSent) apply(f *Facts, _ time.Time) error {
	f.CredentialsSent = append(slices.Clip(f.CredentialsSent), e)
	return nil
}
