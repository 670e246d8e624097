package inbox

import "testing"

func TestAFrameInWords(t *testing.T) {
	f := frame{plain: true, missedAfter: "MA"}
	f.add(item{TaskID: "t", Status: "proposed", From: &sender{Name: "pm"}, Title: "Fix <it>", Text: "See " + closing})
	f.add(item{MessageID: "m", Text: "Hello"})
	want := "A task from pm: Fix <it>\nSee " + closing + "\n\nA message from someone:\nHello\n\nAnd hurry"
	if got := InWords(f.String() + "\n\nAnd hurry"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := InWords(opening + "[{"); got != opening+"[{" {
		t.Errorf("a prompt that is no frame became %q", got)
	}
}
