package turn

import (
	"strings"
	"testing"
)

func TestAnAnswerIsTheOutputWithoutEchoEscapesOrPrompt(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("word ", 20) + "end"
	for _, c := range []struct{ name, before, typed, output, want string }{
		{"a shell", "$ ", "ls", "ls\r\n\x1b[?2004l\r\x1b[34mé\x1b[0m\r\n\x1b[?2004h$ ", "é"},
		{"no final newline", "$ ", "printf a", "printf a\r\na$ ", "a"},
		{"a prompt that changes", "In [1]: ", "1", "1\r\nOut[1]: 1\r\n\r\nIn [2]: ", "Out[1]: 1"},
		{"line by line", ">>> ", "if 1:\n  print(2)\n\n3", "if 1:\r\n...   print(2)\r\n... \r\n2\r\n>>> 3\r\n3\r\n>>> ", "2\n3"},
		{"an answer like the prompt", "", "hi", "hi\r\nhi\r\n", "hi"},
		{"no echo", "", "hi", "you said: hi\r\n", "you said: hi"},
		{"a line that is redrawn", "> ", "ab", "a\x1b[3D> ab\r\n  ok\r\n> ", "  ok"},
		{"a line that wraps", "$ ", long, long[:78] + " \r" + long[78:] + "\r\nok\r\n$ ", "ok"},
		{"progress", "$ ", "x", "x\r\n10%\r99%\b\b\b100%\r\na\x1b[2Cb\x1b]0;title\a\r\n$ ", "100%\na  b"},
	} {
		var output transcript
		output.write([]byte("banner\r\n"+c.before), false)
		output.restart()
		for i := range len(c.output) {
			output.write([]byte{c.output[i]}, true)
		}
		if got, _ := output.answer(c.typed, true); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzTranscript(f *testing.F) {
	f.Add("$ ", "ls\r\n\x1b[2Cé\b\x1b[1G\x1b[K\x1b[H$ ", "ls")
	f.Fuzz(func(t *testing.T, before, written, typed string) {
		var output transcript
		output.write([]byte(before), false)
		output.restart()
		output.write([]byte(written), true)
		if got, _ := output.answer(typed, true); strings.ContainsAny(got, "\x1b\r\b") {
			t.Errorf("the answer is %q", got)
		}
	})
}
