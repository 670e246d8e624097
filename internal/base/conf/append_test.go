package conf

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

var appendCases = map[string]string{
	"":                                      "[n]\nk = [\"x\"]\n",
	"a = 1 # one":                           "a = 1 # one\n[n]\nk = [\"x\"]\n",
	"[n] # net\nb = true\n[s]\nk = []\n":    "[n] # net\nk = [\"x\"]\nb = true\n[s]\nk = []\n",
	"[n]\nk = []\n":                         "[n]\nk = [\"x\"]\n",
	"[n]\nk = [ # none [yet]\n]\n":          "[n]\nk = [\"x\" # none [yet]\n]\n",
	"[n]\n# k = []\nk = ['a', \"b\"] # ]\n": "[n]\n# k = []\nk = ['a', \"b\", \"x\"] # ]\n",
	"[n]\nk = [\n\t'a', # why\n\t# 'b',\n]\n":     "[n]\nk = [\n\t'a', # why\n\t\"x\",\n\t# 'b',\n]\n",
	"[n]\nk = [\n  'a' # why\n]":                  "[n]\nk = [\n  'a', # why\n  \"x\"\n]",
	"\ufeff[ \"n\" ]\r\nk = [\r\n  'a',\r\n]\r\n": "\ufeff[ \"n\" ]\r\nk = [\r\n  'a',\r\n  \"x\",\r\n]\r\n",
	"n.k = ['a']\n":                               "n.k = ['a', \"x\"]\n",
	"n.b = true\n[s]\n":                           "n.k = [\"x\"]\nn.b = true\n[s]\n",
	"n = { b = true, k = ['a'] }\n":               "n = { b = true, k = ['a', \"x\"] }\n",
	"n = { b = true }\n":                          "n = { k = [\"x\"], b = true }\n",
	"n = {}\n":                                    "n = { k = [\"x\"]}\n",
	"a = '''\n[n]\nk = []\n'''\n":                 "a = '''\n[n]\nk = []\n'''\n\n[n]\nk = [\"x\"]\n",
}

func TestAppendToListKeepsCommentsAndLayout(t *testing.T) {
	for before, want := range appendCases {
		if got := AppendToList([]byte(before), "n", "k", "x"); string(got) != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
}

func FuzzAppendToList(f *testing.F) {
	for before := range appendCases {
		f.Add([]byte(before))
	}
	type document struct {
		A any `toml:"a"`
		S any `toml:"s"`
		N struct {
			B bool     `toml:"b"`
			K []string `toml:"k"`
		} `toml:"n"`
	}
	decode := func(data []byte) (d document, err error) {
		data = bytes.TrimPrefix(data, []byte("\ufeff"))
		return d, toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&d)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		edited := AppendToList(data, "n", "k", "x")
		want, err := decode(data)
		if err != nil || bytes.ContainsAny(data, "NK") { // the decoder ignores the case of keys
			return
		}
		want.N.K = append(want.N.K, "x")
		if got, err := decode(edited); err != nil || !reflect.DeepEqual(got.N, want.N) {
			t.Errorf("%q became %q: %v", data, edited, err)
		}
	})
}
