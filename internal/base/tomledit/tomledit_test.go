package tomledit

import (
	"reflect"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

var appends = map[string]string{
	"":                                      "\n[n]\nallow = [\n  \"new\",  # why\n]\n",
	"[n]\nopen = true\n\n# next\n[m]":       "[n]\nopen = true\nallow = [\n  \"new\",  # why\n]\n\n# next\n[m]\n",
	"[n]\nallow = ['a]'] # mine\n":          "[n]\nallow = ['a]',\n  \"new\",  # why\n] # mine\n",
	"[n]\nallow = [\n  'a' # one ]\n]\n":    "[n]\nallow = [\n  'a', # one ]\n  \"new\",  # why\n]\n",
	"\ufeff[n]\r\nallow = [ ]\r\n":          "\ufeff[n]\r\nallow = [\r\n  \"new\",  # why\r\n]\r\n",
	"n.open = true\n":                       "n.allow = [\n  \"new\",  # why\n]\nn.open = true\n",
	"n = {open = true}\n":                   "n = {allow = [\n  \"new\",  # why\n], open = true}\n",
	"'n' = { \"allow\" = [\"a\", ] }\n":     "'n' = { \"allow\" = [\"a\",\n  \"new\",  # why\n] }\n",
	"[n.inner]\nallow = ['not this one']\n": "[n.inner]\nallow = ['not this one']\n\n[n]\nallow = [\n  \"new\",  # why\n]\n",
	"[n]\nallow = 'text'\n":                 "",
	"'' = {}\n":                             "'' = {}\n\n[n]\nallow = [\n  \"new\",  # why\n]\n",
	"'n.allow' = []\n":                      "'n.allow' = []\n\n[n]\nallow = [\n  \"new\",  # why\n]\n",
	"n = 1\n":                               "",
	"[n\n":                                  "",
}

func TestAppendKeepsWhatAPersonWrote(t *testing.T) {
	for before, want := range appends {
		if got, err := Append(before, "n.allow", "new", "why"); got != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
}

func TestAListOnOneLineStaysSoWithNoComment(t *testing.T) {
	for before, want := range map[string]string{
		"[n]\n":                   "[n]\nk = [\"x\"]\n",
		"n.k = []\n":              "n.k = [\"x\"]\n",
		"n = { k = ['a'] } # ]\n": "n = { k = ['a', \"x\"] } # ]\n",
	} {
		if got, err := Append(before, "n.k", "x", ""); got != want {
			t.Errorf("%q became %q (%v), want %q", before, got, err, want)
		}
	}
}

func FuzzAppend(f *testing.F) {
	for before := range appends {
		f.Add(before, "a\"\\\n")
	}
	f.Fuzz(func(t *testing.T, before, entry string) {
		entry = strings.ToValidUTF8(entry, "")
		after, err := Append(before, "n.allow", entry, entry)
		if err != nil || strings.ToLower(before) != before {
			return
		}
		decode := func(text string) map[string]any {
			doc := map[string]any{}
			text = strings.ReplaceAll(strings.TrimPrefix(text, byteOrderMark), "\r\n", "\n")
			if err := toml.Unmarshal([]byte(text), &doc); err != nil {
				t.Fatal(err)
			}
			return doc
		}
		want := decode(before)
		if want["n"] == nil {
			want["n"] = map[string]any{}
		}
		table, ok := want["n"].(map[string]any)
		if !ok || strings.Contains(before, "nan") {
			return
		}
		list, _ := table["allow"].([]any)
		table["allow"] = append(list, entry)
		if !reflect.DeepEqual(decode(after), want) {
			t.Errorf("%q became %q", before, after)
		}
	})
}
