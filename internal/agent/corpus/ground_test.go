package corpus

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	sampleManifest = `source = "us"
maintainer = "them"
checked = 2026-03-01
not_covered = "the rest"
files = ["t.csv"]
search = ["title"]
output = ["title", "next_step"]
`
	sample = "area,title,next_step\nweb,Slow café page,\"Cache it, twice\"\ndb,Slow query,Add an index\ndb,Lost lock,Retry\n"
)

func open(t *testing.T, manifest, rows string) (*Corpus, error) {
	t.Helper()
	dir := t.TempDir()
	if err := errors.Join(os.WriteFile(filepath.Join(dir, "ground.toml"), []byte(manifest), 0o600), os.WriteFile(filepath.Join(dir, "t.csv"), []byte(rows), 0o600)); err != nil {
		t.Fatal(err)
	}
	return Open(dir)
}

func search(t *testing.T, manifest, rows string, q Query) (a Answer) {
	t.Helper()
	c, err := open(t, manifest, rows)
	if err == nil {
		a, err = c.Search(q)
	}
	if err != nil {
		t.Fatalf("%q: %v", rows, err)
	}
	return a
}

func gist(a Answer) (text string) {
	for _, r := range a.Rows {
		text += fmt.Sprint(r.Values, r.Score)
	}
	return fmt.Sprint(a.Confidence, a.Unmatched, a.Searched, text)
}

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	semicolons := strings.NewReplacer(", ", ", ", ",", ";").Replace(sample)
	q := Query{Text: "slow cafe", Where: map[string][]string{"Area": {"WEB", "db"}}}
	want := gist(search(t, sampleManifest, sample, q))
	if !strings.HasPrefix(want, "high[] 3map[next_step:Cache it, twice title:Slow café page]") {
		t.Fatalf("the clean file gave %s", want)
	}
	for _, rows := range []string{
		"\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), strings.ReplaceAll(sample, "\n", "\r"), utf16, "sep=;\n" + semicolons,
		strings.ReplaceAll(semicolons, ";", "\t"), strings.ReplaceAll(semicolons, ";", "; "), strings.ReplaceAll(sample, "\n", ",\n"),
		"Our \"known\" faults\n\n" + sample + " \n,,\nTotal,,3\n", strings.Replace(sample, "title,next_step", "TITLE ,Next step", 1),
		strings.ReplaceAll(sample, " café", "\u00a0cafe\u0301"), strings.ReplaceAll(sample, "db,", " Db.,"),
	} {
		if got := gist(search(t, sampleManifest, rows, q)); got != want {
			t.Errorf("%q gave %s, want %s", rows, got, want)
		}
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	edit := func(old, with string) string { return strings.Replace(sampleManifest, old, with, 1) }
	for _, c := range []struct{ manifest, rows, says string }{
		{sampleManifest, sample + "db,One, two,Three\n", "t.csv:5: the header has 3 cells, and this row 4"},
		{sampleManifest, sample + "db,\"Open,x\ndb,a,b\n", "t.csv:5: "},
		{sampleManifest, sample + "db,caf\xe9,x\n", "t.csv:5: the text is not UTF-8"},
		{sampleManifest, "area;title\nx;y\n", `no column "next_step"`},
		{sampleManifest, "title,Title,next_step\n", "two columns"},
		{sampleManifest, "title,next_step\n", "no rows"},
		{sampleManifest, "", "is empty"},
		{sampleManifest, strings.Repeat("x", maxSize+1), "more than 16 MB"},
		{edit("t.csv", "../t.csv"), sample, "escapes"},
		{edit(`"the rest"`, `""`), sample, "not_covered: it is missing"},
		{edit("2026-03-01", `"01/03/2026"`), sample, "ground.toml:3: checked"},
		{sampleManifest + "[[rules]]\nthen = 'x'", sample, "rule 1 is not complete"},
		{sampleManifest + "[[rules]]\nthen = 'x'\nif_row = {aera = 'db'}", sample, `no column "aera"`},
	} {
		if _, err := open(t, c.manifest, c.rows); !strings.Contains(fmt.Sprint(err), c.says) {
			t.Errorf("got %v, want %q", err, c.says)
		}
	}
}

func TestFiltersComeBeforeTheRanking(t *testing.T) {
	q := Query{Text: "slow lock", Limit: 1}
	alone := gist(search(t, sampleManifest, "title,next_step\nSlow query,Add an index\nLost lock,Retry\n", q))
	q.Where = map[string][]string{"area": {"db"}}
	if got := gist(search(t, sampleManifest, sample, q)); got != alone {
		t.Errorf("filtered it gave %s, and with only those rows %s", got, alone)
	}
}

func TestConfidenceAndDecisions(t *testing.T) {
	manifest := sampleManifest + `rules = [{if_query = ["in production"], then = "ask"}, {if_row = {area = "db"}, if_query = ["slow"], then = "explain"}]`
	for text, want := range map[string]string{
		"the lost locks": "high[] []", "slow query": "high[] [explain]", "lost wallet": "medium[wallet] []",
		`"lock" OR fire in production*`: "low[fire production] [ask]", "production": "none[production] []", "?!": "none[] []",
	} {
		if a := search(t, manifest, sample, Query{Text: text}); fmt.Sprint(a.Confidence, a.Unmatched, a.Decisions) != want || a.NotCovered != "the rest" {
			t.Errorf("%q gave %+v, want %s", text, a, want)
		}
	}
	if a := search(t, manifest, sample+"db,The end,Stop\n", Query{Text: "the"}); a.Confidence != "low" {
		t.Errorf("a vague query gave %+v", a)
	}
}
