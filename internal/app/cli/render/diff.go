package render

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
)

// A Palette says whether to use git's colours.
type Palette bool

const (
	bold  = "1"
	red   = "31"
	green = "32"
	cyan  = "36"
)

func (p Palette) paint(colour, text string) string {
	if !p || colour == "" || text == "" {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[m"
}

// Patch writes a patch for a person to read. Whatever would act on a terminal is spelled out.
func (p Palette) Patch(w io.Writer, patch []byte) error {
	inHunk := false
	for line := range strings.Lines(string(patch)) {
		colour := ""
		switch {
		case strings.HasPrefix(line, "@@"):
			inHunk, colour = true, cyan
		case !inHunk || strings.HasPrefix(line, "diff "):
			inHunk, colour = false, bold
		case line[0] == '+':
			colour = green
		case line[0] == '-':
			colour = red
		}
		if _, err := fmt.Fprintln(w, p.paint(colour, scrub.Visible(strings.TrimSuffix(line, "\n")))); err != nil {
			return err
		}
	}
	return nil
}

// Stat writes a line for each changed file and then the total, as git diff --stat does.
func (p Palette) Stat(w io.Writer, c run.Changes, width int) error {
	if len(c.Files) == 0 {
		return nil
	}
	names := make([]string, len(c.Files))
	nameWidth, most := 0, 0
	for i, f := range c.Files {
		names[i] = scrub.Visible(f.Path)
		if f.From != "" {
			names[i] = scrub.Visible(f.From) + " => " + names[i]
		}
		nameWidth = min(max(nameWidth, ansi.StringWidth(names[i])), width*5/8)
		if f.Added != nil && f.Removed != nil {
			most = max(most, *f.Added+*f.Removed)
		}
	}
	digits := max(3, len(strconv.Itoa(most)))
	barWidth := max(10, width-nameWidth-digits-6)
	bar := func(sign string, lines int) string {
		if most > barWidth && lines > 0 {
			lines = max(1, lines*barWidth/most)
		}
		return strings.Repeat(sign, lines)
	}
	var out strings.Builder
	for i, f := range c.Files {
		amount := "Bin"
		if f.Omitted != "" {
			amount = f.How + ", not in the patch"
		} else if f.Added != nil && f.Removed != nil {
			bars := p.paint(green, bar("+", *f.Added)) + p.paint(red, bar("-", *f.Removed))
			amount = strings.TrimRight(fmt.Sprintf("%*d %s", digits, *f.Added+*f.Removed, bars), " ")
		}
		padding := strings.Repeat(" ", max(0, nameWidth-ansi.StringWidth(names[i])))
		fmt.Fprintf(&out, " %s%s | %s\n", names[i], padding, amount)
	}
	fmt.Fprintf(&out, " %s changed, %s(+), %s(-)\n", english.Plural(c.Total.Files, "file", ""),
		english.Plural(c.Total.Added, "insertion", ""), english.Plural(c.Total.Removed, "deletion", ""))
	_, err := io.WriteString(w, out.String())
	return err
}
