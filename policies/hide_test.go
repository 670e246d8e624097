package policies

import (
	"strings"
	"testing"
)

func TestHideRefusesWhatWouldHideNothing(t *testing.T) {
	for entry, want := range map[string]string{
		"": "empty", "!.env": "no exceptions", ".env.{a,b}": "braces", "[a": "not a valid glob", "**.env": "stand alone",
	} {
		_, err := Parse("p.toml", []byte("[sandbox]\nhide = [\""+entry+"\"]\n"))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "p.toml:2") {
			t.Errorf("%q: %v", entry, err)
		}
	}
}

func TestHidingLessIsWider(t *testing.T) {
	hiding := Default()
	hiding.Sandbox.Hide = []string{".env"}
	if len(hiding.Wider(Default())) != 1 || len(Default().Wider(hiding)) != 0 {
		t.Errorf("got %v and %v", hiding.Wider(Default()), Default().Wider(hiding))
	}
	if given, _ := hiding.Delegate(Default()); len(given.Sandbox.Hide) != 1 {
		t.Errorf("a manager's agent hides %v", given.Sandbox.Hide)
	}
}
