package render

import (
	"strings"
	"testing"
)

func TestJSONCarriesNoControlCharacter(t *testing.T) {
	var out strings.Builder
	if _, err := (jsonEscaper{Writer: &out}).Write([]byte("\"é\u009b2J\x7f\"\n")); err != nil || out.String() != `"é\u009b2J\u007f"`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
