package report

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	"github.com/yuin/goldmark/v2/parser"

	"github.com/belay/belay/internal/base/scrub"
)

// Markdown past one of these limits is shown as plain text, since a short text can stand for a huge page.
const (
	maxNesting    = 40
	maxTableCells = 100_000
	maxRendered   = 1 << 20
)

const maxAddress = 500

// prose renders an agent's Markdown. Only the tags in this file can come out of it, and all else is text: raw HTML
// is shown as typed, no image is loaded, a link shows where it leads, and a heading is not one of the page's.
func prose(markdown string) template.HTML {
	source := scrub.Text(strings.ToValidUTF8(markdown, "\ufffd"))
	w := proseWriter{source: []byte(source)}
	if !hugeTable(source) {
		extensions := parser.WithExtensions(
			extension.NewTableParser(), extension.NewStrikethroughParser(), extension.NewTaskListItemParser())
		w.children(parser.New(extensions).Parse(w.source), 0)
		if !w.tooLarge {
			return template.HTML(w.String()) //nolint:gosec // proseWriter escapes all text
		}
	}
	w = proseWriter{}
	w.code(source)
	return template.HTML(w.String()) //nolint:gosec // as above
}

// hugeTable reports whether a table could have too many cells. The parser fills up every short row.
func hugeTable(source string) bool {
	columns := 0
	for line := range strings.Lines(source) {
		columns = max(columns, strings.Count(line, "|"))
	}
	return columns*strings.Count(source, "\n") > maxTableCells
}

type proseWriter struct {
	strings.Builder
	source   []byte
	tooLarge bool
}

// tags are the nodes that only wrap their children.
var tags = map[ast.NodeKind][2]string{
	ast.KindParagraph:     {`<p dir="auto">`, "</p>"},
	ast.KindHeading:       {`<p class="heading" dir="auto">`, "</p>"},
	ast.KindBlockquote:    {"<blockquote>", "</blockquote>"},
	ast.KindEmphasis:      {"<em>", "</em>"},
	ast.KindStrong:        {"<strong>", "</strong>"},
	ast.KindThematicBreak: {"<hr>", ""},
	gfm.KindStrikethrough: {"<del>", "</del>"},
	gfm.KindTable:         {`<div class="wide"><table>`, "</table></div>"},
	gfm.KindTableHeader:   {"<thead><tr>", "</tr></thead>"},
	gfm.KindTableBody:     {"<tbody>", "</tbody>"},
	gfm.KindTableRow:      {"<tr>", "</tr>"},
	gfm.KindTableCell:     {"<td>", "</td>"},
}

func (w *proseWriter) children(n ast.Node, depth int) {
	for child := n.FirstChild(); child != nil; child = child.NextSibling() {
		if w.tooLarge = w.tooLarge || depth > maxNesting || w.Len() > maxRendered; w.tooLarge {
			return
		}
		w.node(child, depth+1)
	}
}

func (w *proseWriter) node(node ast.Node, depth int) {
	wrap := func(before, after string) {
		w.WriteString(before)
		w.children(node, depth)
		w.WriteString(after)
	}
	switch n := node.(type) {
	case *ast.Text:
		w.text(n.Value.Value(w.source))
		w.WriteString(when(n.HardLineBreak() || n.SoftLineBreak(), "<br>"))
	case *ast.CodeSpan:
		w.WriteString("<code>")
		w.text(n.Value.Value(w.source))
		w.WriteString("</code>")
	case *ast.CodeBlock:
		w.code(n.Value.Str(w.source))
	case *ast.HTMLBlock:
		w.code(n.Value.Str(w.source))
	case *ast.RawHTML:
		w.text(n.Value.Str(w.source))
	case *ast.List:
		if n.IsOrdered() {
			wrap(fmt.Sprintf(`<ol start="%d">`, n.Start), "</ol>")
		} else {
			wrap("<ul>", "</ul>")
		}
	case *ast.ListItem:
		wrap("<li"+taskClass(n)+">", "</li>")
	case *ast.AutoLink:
		w.address(n.Label.Value(w.source))
	case *ast.Link:
		wrap("", " (")
		w.address(n.Destination.Value(w.source))
		w.WriteString(")")
	case *ast.Image:
		wrap("[image not shown: ", "]")
	default:
		tag := tags[node.Kind()]
		wrap(tag[0], tag[1])
	}
}

func taskClass(item ast.Node) string {
	switch status, isTask := extension.TaskStatusOf(item); {
	case !isTask:
		return ""
	case status == extension.TaskStatusActive:
		return ` class="todo"`
	}
	return ` class="ticked"`
}

// text scrubs again, since an entity such as &#x202e; has only now become a character.
func (w *proseWriter) text(s string) { w.WriteString(template.HTMLEscapeString(scrub.Text(s))) }

func (w *proseWriter) code(s string) {
	w.WriteString("<pre><code>")
	w.text(s)
	w.WriteString("</code></pre>")
}

// address writes where a link leads. Only a plain web address can be clicked, and its text is that address.
func (w *proseWriter) address(to string) {
	to, wasCut := cut(to, maxAddress)
	odd := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune("\"'<>\\`", c) }
	u, err := url.Parse(to)
	plain := err == nil && !wasCut && !strings.ContainsFunc(to, odd) && u.Host != "" && u.User == nil
	if !plain || u.Scheme != "https" && u.Scheme != "http" {
		w.text(to + when(wasCut, "…"))
		return
	}
	escaped := template.HTMLEscapeString(to)
	w.WriteString(`<a href="` + escaped + `" rel="noreferrer nofollow">` + escaped + "</a>")
}
