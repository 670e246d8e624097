package conf

import (
	"strings"
	"testing"
)

func TestAnErrorNamesTheCharacterThatIsInTheFile(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"f.toml", "# é\nname = “dev”", "f.toml:2: the curly quote “ (U+201C)"},
		{"f.toml", "list = [\"é\", ‘b’]", "f.toml:1: the curly quote ‘"},
		{"f.toml", "\nname = \"dev”\n", "f.toml:2: the curly quote ”"},
		{"f.toml", "name\u00a0= \"dev\"", "f.toml:1: a no-break or other special space (U+00A0)"},
		{"f.toml", "name =\u00a0\"dev\"", "(U+00A0)"},
		{"f.toml", "name = \"dev\"\u00a0\n", "(U+00A0)"},
		{"f.toml", "name = \"dev\"\r\n\u00a0\u00a0list = []", "f.toml:2: a no-break"},
		{"f.toml", "[table\u00a0]", "(U+00A0)"},
		{"f.toml", "count = 1\u202f000", "(U+202F)"},
		{"f.toml", "name = \"dev\"\n\ufefflist = []", "f.toml:2: an invisible character (U+FEFF)"},
		{"f.toml", "count = −1", "the character − (U+2212)"},
		{"f.toml", "café = 1", "the character é"},
		{"f.toml", "\n# caf\xe9\n", "f.toml:2: the text is not UTF-8"},
		{"f.toml", "\xff\xfen\x00a\x00", "f.toml:1: the text is not UTF-8"},
		{"f.toml", "n\x00a\x00", "f.toml:1: the text is not UTF-8"},
		{"f.toml", "count = \"“many”\"", "a TOML string cannot stand here"},
		{"f.json", "{\n“name”: \"dev\"}", "f.json:2: the curly quote “"},
		{"f.json", "{\"name\":\u00a0\"dev\"}", "(U+00A0)"},
		{"f.json", "{\"name\": \"caf\xe9\"}", "f.json:1: the text is not UTF-8"},
	} {
		var into struct {
			Name  string   `toml:"name"`
			List  []string `toml:"list"`
			Count int      `toml:"count"`
		}
		file, err := Load(c.name, "test", []byte(c.text))
		if err == nil {
			err = file.Decode(&into)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+q: got %v, want %s", c.text, err, c.want)
		}
	}
}
