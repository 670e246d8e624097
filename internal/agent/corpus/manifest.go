package corpus

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/hint"
)

// maxSize limits the total size of a corpus's files, in bytes.
const maxSize = 16 << 20

type manifest struct {
	Source     string `toml:"source"`
	Maintainer string `toml:"maintainer"`
	// Checked is a TOML date, or one in quotes.
	Checked    any      `toml:"checked"`
	NotCovered string   `toml:"not_covered"`
	Files      []string `toml:"files"`
	Search     []string `toml:"search"`
	Output     []string `toml:"output"`
	Rules      []rule   `toml:"rules"`
}

// A rule adds Then to an answer, if the query has one of IfQuery and one row of the answer has all of IfRow.
type rule struct {
	IfQuery []string       `toml:"if_query"`
	IfRow   map[string]any `toml:"if_row"`
	Then    string         `toml:"then"`
}

// A Corpus is one domain's rows.
type Corpus struct {
	domain, checked string
	manifest        manifest
	rows            []row
	// columns holds the key of every column in any of the files.
	columns []string
}

// Open reads a domain. domain is a path if it has a slash. Otherwise it is the ID of a skill, which is looked
// for among the agent's skills, in this directory, and among the user's skills.
func Open(domain string) (*Corpus, error) {
	dir, name := domain, skill.Manifest
	if strings.EqualFold(filepath.Ext(domain), ".toml") {
		dir, name = filepath.Dir(domain), filepath.Base(domain)
	} else if !strings.Contains(domain, "/") && domain != "." {
		var err error
		dir, err = skill.Find(roots(), domain, name)
		if err != nil {
			if known := Domains(); len(known) > 0 {
				return nil, hint.With(err, "the domains here are %s", strings.Join(known, ", "))
			}
			return nil, hint.With(err,
				"a domain is a folder in skills/; an agent sees those in its directory, and those that it was given as skills")
		}
	}
	file, err := conf.Open(filepath.Join(dir, name), "manifest")
	if err != nil {
		return nil, err
	}
	c := &Corpus{domain: domain}
	if err := file.Decode(&c.manifest); err != nil {
		return nil, err
	}
	if err := c.check(file); err != nil {
		return nil, err
	}
	return c, c.load(dir, file)
}

func roots() []string {
	return append(filepath.SplitList(os.Getenv(skill.RootsVariable)), skill.Roots(".")...)
}

// Domains lists the IDs that Open can find.
func Domains() (ids []string) {
	for _, root := range roots() {
		folders, _ := os.ReadDir(root)
		for _, f := range folders {
			if _, err := skill.Find([]string{root}, f.Name(), skill.Manifest); err == nil {
				ids = append(ids, f.Name())
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *Corpus) check(file *conf.File) error {
	m := c.manifest
	for _, key := range []struct {
		name, example string
		given         []string
	}{
		{"source", `"our incident reviews"`, []string{m.Source}},
		{"maintainer", `"the platform team"`, []string{m.Maintainer}},
		{"not_covered", `"anything before 2024"`, []string{m.NotCovered}},
		{"files", `["facts.csv"]`, m.Files},
		{"search", `["title", "symptom"]`, m.Search},
		{"output", `["title", "advice"]`, m.Output},
	} {
		if len(key.given) == 0 || slices.ContainsFunc(key.given, func(s string) bool { return strings.TrimSpace(s) == "" }) {
			return file.At(key.name).Refuse(fmt.Sprintf("write it like %s = %s", key.name, key.example),
				"it is missing or empty")
		}
	}
	day, err := time.Parse("2006-1-2", strings.ReplaceAll(strings.TrimSpace(fmt.Sprint(m.Checked)), "/", "-"))
	c.checked = day.Format(time.DateOnly)
	if err != nil {
		return file.At("checked").Refuse("write it like checked = 2026-03-01",
			"it must be the date on which the rows were last checked")
	}
	for i, r := range m.Rules {
		if strings.TrimSpace(r.Then) == "" || len(r.IfQuery)+len(r.IfRow) == 0 {
			return file.At("rules").Refuse(`a rule has then, and if_query = ["word"] or if_row = { column = "value" }`,
				"rule %d is not complete", i+1)
		}
	}
	return nil
}

func (c *Corpus) load(dir string, file *conf.File) error {
	room := maxSize
	for _, name := range c.manifest.Files {
		text, err := skill.ReadText(dir, name, room)
		if err != nil {
			return file.At("files").Refuse("name CSV files in the manifest's folder, or below it", "%w", err)
		}
		room -= len(text)
		if room < 0 {
			return file.At("files").Refuse("split it into several domains", "the files come to more than 16 MB")
		}
		t, err := readTable(name, text, slices.Concat(c.manifest.Search, c.manifest.Output))
		if err != nil {
			return err
		}
		c.rows = append(c.rows, t...)
		c.columns = append(c.columns, t.columns()...)
	}
	if len(c.rows) == 0 {
		return file.At("files").Refuse("add rows below the header", "the files have no rows")
	}
	slices.Sort(c.columns)
	c.columns = slices.Compact(c.columns)
	for _, r := range c.manifest.Rules {
		if err := c.checkColumns(slices.Sorted(maps.Keys(r.IfRow))); err != nil {
			return file.At("rules").Wrong(err)
		}
	}
	return nil
}

func (c *Corpus) checkColumns(names []string) error {
	for _, name := range names {
		if !slices.Contains(c.columns, columnKey(name)) {
			return hint.With(fmt.Errorf("the corpus has no column %.64q", name), "it has %s", strings.Join(c.columns, ", "))
		}
	}
	return nil
}
