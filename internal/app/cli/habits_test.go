package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasAnExampleOfItself(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself: %q", cmd.CommandPath(), cmd.Example)
		}
		for _, member := range cmd.Commands() {
			check(member)
		}
	}
	check(newRoot(nil, false))
}

func TestJSONCarriesNoControlCharacter(t *testing.T) {
	var out strings.Builder
	if _, err := (jsonEscaper{&out}).Write([]byte("\"é\u009b2J\x7f\"\n")); err != nil || out.String() != `"é\u009b2J\u007f"`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
