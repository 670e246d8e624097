package adapters

import "testing"

func TestTier(t *testing.T) {
	for c, want := range map[Capabilities]int{
		{Send: Yes}: 0,
		{Send: Yes, ReadScreen: Yes, WaitIdle: Yes, Recording: Yes}: 0,
		{Send: Yes, ReadScreen: Yes, EnterProof: Partial}:           1,
		{Yes, Partial, Yes, Yes, Polled, "", ""}:                    2,
		{Yes, Yes, Partial, Yes, Yes, Yes, Yes}:                     2,
		{Yes, Yes, Yes, Yes, Yes, Yes, ""}:                          3,
		{Yes, Yes, Yes, Yes, Yes, Yes, Yes}:                         4,
	} {
		if got := c.Tier(); got != want {
			t.Errorf("%+v is tier %d, want %d", c, got, want)
		}
	}
}
