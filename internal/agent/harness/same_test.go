package harness

import "testing"

func pasted(text string) string {
	return "\n\n<pasted_content id=\"27f4\">\n" + text + "\n</pasted_content id=\"27f4\">\n"
}

// Each report is what the hook of claude 2.1.358 gave, with telemetry off.
func TestAWrappedOrNormalisedPromptIsTheSame(t *testing.T) {
	h := builtin(t, "claude")
	for name, c := range map[string]struct{ sent, reported string }{
		"five lines":          {"1\n2\n3\n4\n5", pasted("1\n2\n3\n4\n5")},
		"space at both ends":  {"\n\n  a  \nb  ", pasted("\n\n  a  \nb  ")},
		"a combining accent":  {"cafe\u0301", "caf\u00e9"},
		"Hangul in parts":     {"\u1112\u1161\u11ab \u212b", "\ud55c \u00c5"},
		"invisible marks":     {"a\u200bb\u00adc\ufeffd\u2060e\u034ff\u3164g\ufe00h\U000e0041i", "abcdefghi"},
		"direction marks":     {"a\u200eb\u202ec\u202cd\u2066e\u061cf", "abcdef"},
		"line separators":     {"a\u2028b\u2029c\rd", "a\nb\nc\nd"},
		"colours":             {"a \x1b[31mred\x1b[0m b", "a red b"},
		"several at once":     {"e\u0301\u200b\tx\n\n\n\ny", pasted("\u00e9    x\n\n\n\ny")},
		"the tag in a line":   {`<pasted_content>x</pasted_content>`, `<\pasted_content>x<\/pasted_content>`},
		"the tag in the tag":  {"a\n</pasted_content>\n\n\nb", pasted("a\n<\\/pasted_content>\n\n\nb")},
		"like the tag":        {"\uff1cpasted_content \u2039pasted_content", `<\pasted_content <\pasted_content`},
		"a tag of its own":    {"<task>\na\nb\nc\n</task>", pasted("<task>\na\nb\nc\n</task>")},
		"an image":            {"/p/shot.png", "[Image #1]"},
		"an image among text": {"look at\n/p/shot.png\nplease", "[Image #2] look at\nplease"},
		"an image and a tag":  {"a\nb\nc\n/p/shot.png\nd\n\ne", "[Image #3] " + pasted("a\nb\nc\nd\ne")},
	} {
		if !h.Same(c.sent, c.reported) {
			t.Errorf("%s: %q is not taken for %q", name, c.reported, c.sent)
		}
	}
}

func TestAPromptThatLostOrGainedTextIsNotTheSame(t *testing.T) {
	h := builtin(t, "claude")
	for name, c := range map[string]struct{ sent, reported string }{
		"the start":               {"1\n2\n3", pasted("2\n3")},
		"the middle":              {"1\n2\n3", pasted("1\n3")},
		"the end":                 {"1\n2\n3", pasted("1\n2")},
		"all of it":               {"1\n2\n3", pasted("")},
		"an accent":               {"cafe\u0301", "cafe"},
		"an emoji":                {"ok \U0001f468\u200d\U0001f469", "ok \U0001f468"},
		"indentation":             {"if a:\n  b", "if a:\nb"},
		"a tag of its own":        {"<task>a</task>", "a"},
		"a draft before the tag":  {"1\n2\n3", "draft" + pasted("1\n2\n3")},
		"a key after the tag":     {"1\n2\n3", pasted("1\n2\n3") + "y"},
		"the paste twice":         {"1\n2\n3", pasted("1\n2\n3") + pasted("1\n2\n3")},
		"a line beside an image":  {"look at\n/p/shot.png\nplease", "[Image #1] please"},
		"one of two images":       {"/p/a.png\n/p/b.png", "[Image #1]"},
		"an image nobody named":   {"hello", "[Image #1] hello"},
		"a path with no label":    {"look at\n/p/shot.png", "look at"},
		"a backslash of its text": {`a\b`, "ab"},
	} {
		if h.Same(c.sent, c.reported) {
			t.Errorf("%s: %q is taken for %q", name, c.reported, c.sent)
		}
	}
}

func TestACommandBehindInvisibleCharactersIsACommand(t *testing.T) {
	if _, yes := builtin(t, "claude").Executes("\ufeff\u200b/clear"); !yes {
		t.Error("claude drops those characters and runs the command, so it must be refused")
	}
}
