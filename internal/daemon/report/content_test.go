package report

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/sign"
)

func TestProse(t *testing.T) {
	for markdown, want := range map[string]string{
		"# Done":                           `<p class="heading" dir="auto">Done</p>`,
		"List<T> &amp; `a<b`":              "List&lt;T&gt; &amp; <code>a&lt;b</code>",
		"<div>x</div>":                     "<pre><code>&lt;div&gt;x&lt;/div&gt;",
		"![cat](https://example.org/c)":    "[image not shown: cat]</p>",
		"[bank](https://example.org/)":     `bank (<a href="https://example.org/" rel="noreferrer nofollow">https://example.org/</a>)`,
		"[a](javascript:x) [b](/etc)":      "a (javascript:x) b (/etc)",
		"[a](https://bank@example.org/)":   "a (https://bank@example.org/)",
		"a&#x202e;b":                       ">ab<",
		"3. ~~a~~\n- [x] b\n- [ ] c":       `<ol start="3"><li><p dir="auto"><del>a</del></p></li></ol><ul><li class="ticked">`,
		"|a|\n|-|\n|b|":                    "<thead><tr><td>a</td></tr></thead><tbody><tr><td>b</td></tr></tbody>",
		strings.Repeat("> ", 100) + "deep": "&gt; deep</code></pre>",
		strings.Repeat("|a", 999) + "\n" + strings.Repeat("|-", 999) + strings.Repeat("\nb", 999): "<pre><code>|a|a",
	} {
		if got := string(prose(markdown)); !strings.Contains(got, want) {
			t.Errorf("%.80q gives %.300q, want %q in it", markdown, got, want)
		}
	}
}

func TestADiffIsBounded(t *testing.T) {
	var big strings.Builder
	big.WriteString("diff --git a/p b/p\nnew file mode 100644\nGIT binary patch\nliteral 999999999\nzzz\n\n")
	for i := range 30 {
		fmt.Fprintf(&big, "diff --git a/%d b/%[1]d\n--- a/%[1]d\n+++ b/%[1]d\n@@ -0,0 +1,500 @@\n", i)
		big.WriteString(strings.Repeat("+"+strings.Repeat("é", 300)+"\n", 500))
	}
	var w evidence.Work
	AddDiff(&w, strings.NewReader(big.String()+patch+patch[:len(patch)-20]))
	shown := 0
	for _, f := range w.Diff[1:31] {
		shown += len(f.Lines)
		if len(f.Lines)+f.Omitted != 500 || len(f.Lines[0].Text) > maxLineBytes+20 {
			t.Errorf("%s has %d lines, and omits %d", f.Path, len(f.Lines), f.Omitted)
		}
	}
	if got := w.Changes.Total.String(); got != "32 files, +15001 -1" {
		t.Error(got)
	}
	if shown > maxDiffLines || w.Diff[0].How != "new, not text" || len(w.Diff[31].Lines) != 4 || w.DiffError == "" {
		t.Errorf("%d lines; first %+v; last %+v; error %q", shown, w.Diff[0], w.Diff[31], w.DiffError)
	}
}

func TestADiffDoesNotPassOnTheOperatorsSecrets(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1B2", 9)
	var w evidence.Work
	AddDiff(&w, strings.NewReader(strings.ReplaceAll(patch, "cart.py", "api/.env.local")+
		strings.NewReplacer("kept", token, "int(sum)", token, "total()", token).Replace(patch)))
	if got := fmt.Sprint(w.Diff); len(w.Diff[0].Lines) > 0 || len(w.Diff[1].Lines) != 4 || strings.Contains(got, token) {
		t.Error(got)
	}
}

func TestVerifyPageFindsAnyChangedByte(t *testing.T) {
	key := newKey(t)
	page := htmlOf(t, reportOf(fixed("a")), key)
	for _, same := range []string{page, "\ufeff" + strings.ReplaceAll(page, "\n", "\r\n")} {
		if s, err := VerifyPage("p", []byte(same)); err != nil || s.PublicKey != key.Public() {
			t.Fatal(s, err)
		}
	}
	bad := []string{page[:len(page)/2], page + "<p>more", htmlOf(t, reportOf(fixed("a")), sign.Key{})}
	for i := 0; i < len(page); i += 37 {
		bad = append(bad, page[:i]+string(page[i]^1)+page[i+1:])
	}
	for i, changed := range bad {
		if _, err := VerifyPage("p", []byte(changed)); !errors.As(err, new(*evidence.Fault)) {
			t.Errorf("change %d gives %v", i, err)
		}
	}
}

// FuzzPage checks that no text adds markup to the page, or keeps it from being the serialization of its own document.
func FuzzPage(f *testing.F) {
	f.Add(attack)
	f.Add(patch)
	f.Fuzz(func(t *testing.T, text string) {
		r := hostile(text)
		AddDiff(r.Sources[0].Runs[2].Work, strings.NewReader(text))
		page := strings.TrimSpace(htmlOf(t, r, sign.Key{}))
		doc, err := html.Parse(strings.NewReader(page))
		if err != nil {
			t.Fatal(err)
		}
		var again strings.Builder
		serialize(t, &again, doc.LastChild)
		if got := "<!DOCTYPE html>" + again.String(); got != page {
			i := 0
			for i < min(len(got), len(page)) && got[i] == page[i] {
				i++
			}
			t.Fatalf("the page has %.200q where a browser would write %.200q", page[max(0, i-80):], got[max(0, i-80):])
		}
		if n := strings.Count(page, "<script"); n != 2 {
			t.Fatalf("the page has %d scripts", n)
		}
	})
}

// serialize writes a node as the HTML standard says, and fails on anything that could load or run.
func serialize(t *testing.T, out *strings.Builder, n *html.Node) {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "\u00a0", "&nbsp;").Replace
	if n.Type == html.TextNode {
		if parent := n.Parent.Data; parent != "script" && parent != "style" {
			n.Data = escape(n.Data)
		}
		out.WriteString(n.Data)
		return
	}
	out.WriteString("<" + n.Data)
	for _, a := range n.Attr {
		to := strings.ToLower(a.Val)
		oddLink := a.Key == "href" && !strings.HasPrefix(to, "#") && !strings.HasPrefix(to, "http")
		if oddLink || a.Key == "src" || a.Key == "style" || strings.HasPrefix(a.Key, "on") {
			t.Errorf("%s has %v", n.Data, a)
		}
		out.WriteString(" " + a.Key + `="` + strings.ReplaceAll(escape(a.Val), `"`, "&quot;") + `"`)
	}
	out.WriteString(">")
	if strings.Contains(" meta br hr input ", " "+n.Data+" ") {
		return
	}
	for child := range n.ChildNodes() {
		serialize(t, out, child)
	}
	out.WriteString("</" + n.Data + ">")
}
