package report

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/sign"
)

// A page holds a signed statement of its own SHA-256, taken with the statement's element empty.
//
// A script cannot read the file that it is in, only the document that the browser made of it. So the file is written
// exactly as a browser would write that document out: every tag closed, every attribute quoted, and text escaped the
// same way. One digest then serves both the script and VerifyPage, and it covers all that the reader sees.
const (
	sealOpen  = `<script type="application/json" id="seal">`
	sealClose = "</script>"
	pageKind  = "report"
)

// A Statement is what the signer of a page vouches for.
type Statement struct {
	Kind    string    `json:"receipt"`
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	SHA256  string    `json:"page_sha256"`
	evidence.Seal
}

// asSerialized escapes a template's output as browsers do. It also removes any unsafe character that is left.
func asSerialized(page string) string {
	page = strings.Map(func(c rune) rune {
		if scrub.Unsafe(c) && c != '\n' && c != '\t' {
			return -1
		}
		return c // an invalid byte has become U+FFFD
	}, strings.TrimSpace(page))
	return strings.NewReplacer("&#34;", `"`, "&#39;", "'", "&#43;", "+", "\u00a0", "&nbsp;").Replace(page)
}

func digest(page string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(page))) }

// seal fills the page's empty statement.
func seal(page string, at time.Time, key sign.Key) (string, error) {
	indented, err := key.Sign(&Statement{Kind: pageKind, Version: 1, Time: at.UTC(), SHA256: digest(page)})
	var flat bytes.Buffer
	if err == nil {
		err = json.Compact(&flat, indented)
	}
	return strings.Replace(page, sealOpen, sealOpen+flat.String(), 1) + "\n", err
}

// VerifyPage checks a page against the key that it names. The caller must decide whether to trust that key.
// What is wrong with the page is an *evidence.Fault.
func VerifyPage(path string, file []byte) (s Statement, err error) {
	fault := func(damage evidence.Damage, why string) error {
		return &evidence.Fault{Damage: damage, Path: path, Why: why}
	}
	// Mail and git may change the line endings, which a browser does not see either.
	page := strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(string(file), "\ufeff"), "\r\n", "\n"))
	before, rest, found := strings.Cut(page, sealOpen)
	statement, after, _ := strings.Cut(rest, sealClose)
	if !found {
		return s, fault(evidence.Untrusted, "it has no signature: it is cut off, or an earlier belay wrote it")
	}
	switch err := sign.Open([]byte(statement), &s); {
	case errors.Is(err, evidence.ErrUnsigned):
		return s, fault(evidence.Untrusted, err.Error())
	case err != nil || s.Kind != pageKind:
		return s, fault(evidence.Altered, sign.ErrAltered.Error())
	case digest(before+sealOpen+sealClose+after) != s.SHA256:
		return s, fault(evidence.Altered, "its content is not what was signed")
	}
	return s, nil
}
