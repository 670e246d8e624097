package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

// numberedWords returns one line, in which no word comes twice.
func numberedWords(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = fmt.Sprintf("w%03d", i)
	}
	return strings.Join(words, " ")
}

func TestAPasteThatLostTextIsNotEntered(t *testing.T) {
	t.Parallel()
	for part, bytes := range map[string]string{"start": "0-500", "middle": "700-1200", "end": "1500-2000"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.spawn("a", w.on("builtin"), w.fake("-box", "-echo", "-lose", bytes))
			w.verdict(w.send("a", numberedWords(400)), run.NotSubmitted, "lacks the "+part)
			w.checkPrompts()
		})
	}
}

func TestAnEchoThatWrapsOrScrollsIsDelivered(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.spawn("a", w.on(substrate), w.fake("-box", "-echo"))
			texts := []string{
				numberedWords(400), numberedWords(400), numberedWords(8000),
				paragraphs(30 << 10), "a\tb 日本語 e\u0301",
			}
			for _, text := range texts {
				w.verdict(w.send("a", text), run.Submitted)
			}
			w.checkPrompts(texts...)
		})
	}
}

func TestTheInboxDoesNotRetypeAnUnprovedPrompt(t *testing.T) {
	onHubs(t, []string{"embedded"}, func(m *team) {
		m.spawn("a", m.as("a"), m.known("acks = true"), m.fake("-box", "-hooks", "-garble"))
		for _, text := range []string{"first news", "second news"} {
			m.post(text)
			m.awaitPrompt(text)
		}
		if got := m.prompts(); strings.Count(strings.Join(got, ""), "first news") != 1 {
			m.Errorf("the agent took %q", got)
		}
	})
}
