package scrub

import (
	"encoding/json"
	"strings"
	"testing"
)

// unsafeText has each way to reorder, break or hide text, between letters.
const unsafeText = "a\u202eb\u202ac\u2066d\u2069e\u200ff\u061cg\U000e0041h\ufff9i\u2028j"

func TestTextThatReordersOrHidesIsRemoved(t *testing.T) {
	if got := Text(unsafeText); got != "abcdefghi j" {
		t.Errorf("got %+q", got)
	}
	const scripts = "שלום می\u200cخواهم 日本 e\u0301 👩\u200d💻 ❤\ufe0f"
	if got := Text(scripts); got != scripts {
		t.Errorf("got %+q", got)
	}
}

func TestJSONKeepsItsValueWithNoUnsafeCharacter(t *testing.T) {
	const value = unsafeText + "\\\u202e\u009b\x7fé"
	plain, _ := json.Marshal(value)
	escaped := JSON(plain)
	var back string
	err := json.Unmarshal(escaped, &back)
	if err != nil || back != value || strings.ContainsFunc(string(escaped), Unsafe) {
		t.Errorf("got %+q, %v", escaped, err)
	}
}
