package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/sign"
)

var (
	//go:embed page.html
	htmlPage string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// HTML writes one file that needs no other, signed with key. The zero Key leaves it unsigned.
func (r Report) HTML(w io.Writer, key sign.Key) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"policy": contentPolicy,
		"style":  func() template.CSS { return template.CSS(style) }, //nolint:gosec // it is embedded
		"script": func() template.JS { return template.JS(script) },  //nolint:gosec // it is embedded
		"signer": key.Public,
		"blank":  func(text string) bool { return strings.TrimSpace(scrub.Text(text)) == "" },

		"prose": prose, "text": scrub.Text, "lines": lines, "reveal": scrub.Visible, "sentence": sentence, "list": listOf,
		"usd": run.FormatUSD, "number": humanize.Comma, "count": evidence.Count, "date": date,
		"fingerprint": fingerprint, "receipt": receiptOf, "diffClass": diffClass,
	}).Parse(htmlPage)
	if err != nil {
		return err
	}
	var text strings.Builder
	if err := t.Execute(&text, newPage(r)); err != nil {
		return err
	}
	page, err := seal(asSerialized(text.String()), r.Time, key)
	if err == nil {
		_, err = io.WriteString(w, page)
	}
	return err
}

// contentPolicy lets the page load nothing, and use no style or script but its own.
func contentPolicy() string {
	hash := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	return "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + hash(style) +
		"; script-src " + hash(script)
}

func diffClass(op string) string {
	switch op {
	case "+":
		return "add"
	case "-":
		return "del"
	case "@":
		return "gap"
	}
	return "same"
}

func date(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") }

// fingerprint is a public key's digits, in groups that a person can compare.
func fingerprint(key evidence.PublicKey) string {
	var groups []string
	for group := range slices.Chunk(key.Bytes(), 4) {
		groups = append(groups, hex.EncodeToString(group))
	}
	return strings.Join(groups, " ")
}
