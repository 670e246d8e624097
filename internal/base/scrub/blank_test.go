package scrub

import "testing"

func TestAValueIsBlankedHoweverItIsCut(t *testing.T) {
	blanks := map[string]string{
		"s3cr3t-s3": "[$A]", "s3cr3t-s3-more": "[$B]", "two\nlines": "[$C]", "aaaa": "[$D]", "s3-tail": "[$E]",
	}
	const said = "s3cr3t s3cr3t-s3 é s3cr3t-s3-mores3cr3t-s3 two\r\nlines two\nlines aaaaaaaaa s3cr3t-s3-mo" +
		" s3cr3t-s3-tail s3cr3t-s3cr3t-s3"
	const want = "s3cr3t [$A] é [$B][$A] [$C] [$C] [$D] [$A]-mo [$A][$E] [$A]"
	for size := 1; size <= len(said); size++ {
		b, got := NewBlanker(blanks), ""
		for rest := said; rest != ""; rest = rest[min(size, len(rest)):] {
			got += b.Next(rest[:min(size, len(rest))])
		}
		if got += b.Rest(); got != want {
			t.Errorf("in pieces of %d bytes: %q", size, got)
		}
	}
}
