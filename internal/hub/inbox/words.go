package inbox

import (
	"cmp"
	"encoding/json"
	"strings"
)

// InWords retells a prompt that an inbox typed, for a person to read. It returns any other prompt as it is.
func InWords(prompt string) string {
	rest, isFrame := strings.CutPrefix(strings.TrimPrefix(prompt, "# "), opening)
	list, after, closed := strings.Cut(rest, closing)
	var items []item
	if !isFrame || !closed || json.Unmarshal([]byte(list), &items) != nil || len(items) == 0 {
		return prompt
	}
	var paragraphs []string
	for _, it := range items {
		paragraphs = append(paragraphs, it.inWords())
	}
	if _, added, found := strings.Cut(after, "\n\n"); found { // a person typed more during the turn
		paragraphs = append(paragraphs, added)
	}
	return strings.Join(paragraphs, "\n\n")
}

func (it item) inWords() string {
	from := "someone"
	if it.From != nil {
		from = cmp.Or(it.From.Name, it.From.ID)
	}
	var heading string
	switch {
	case it.TaskID != "" && it.Status == "proposed":
		heading = "A task from " + from + ": " + it.Title
	case it.TaskID != "":
		heading = "News from " + from + ": the task “" + it.Title + "” is " + strings.ReplaceAll(it.Status, "_", " ")
	case it.MessageID != "":
		heading = "A message from " + from + ":"
	default:
		heading = "News from the hub: " + it.Type
	}
	return strings.TrimSpace(heading + "\n" + it.Text)
}
