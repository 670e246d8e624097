package adapters

// Support says how well a substrate has a capability. The zero value is not at all.
type Support string

// The degrees of support.
const (
	Yes     Support = "yes"
	Partial Support = "partial"
	Polled  Support = "polled"
)

// Capabilities are those of the Sentinel Coordination Protocol, under its names.
type Capabilities struct {
	Send        Support `json:"SEND,omitempty"`
	EnterProof  Support `json:"ENTER_PROOF,omitempty"`
	ReadScreen  Support `json:"READ_SCREEN,omitempty"`
	WaitIdle    Support `json:"WAIT_IDLE,omitempty"`
	Events      Support `json:"EVENTS,omitempty"`
	Persistence Support `json:"PERSISTENCE,omitempty"`
	Recording   Support `json:"RECORDING,omitempty"`
}

// Tier computes the tier, from 0 to 4. Each needs all that the one below it does.
func (c Capabilities) Tier() int {
	switch {
	case c.Send == "" || c.ReadScreen == "" || c.EnterProof == "":
		return 0
	case c.WaitIdle == "":
		return 1
	case c.ReadScreen != Yes || c.EnterProof != Yes || c.Events != Yes || c.Persistence != Yes:
		return 2
	case c.Recording != Yes:
		return 3
	}
	return 4
}
