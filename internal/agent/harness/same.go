package harness

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/belay/belay/internal/base/lazy"
)

// These rules hold for every harness, because an agent keeps the profile that it
// was started with, while its program is upgraded or changes with a setting.
var (
	// wrapped is a text between an opening and a closing tag, as claude reports a long paste.
	wrapped = lazy.Regexp(`(?s)\A<([\w-]+)(?: [^<>\n]*)?>(.*)</([\w-]+)(?: [^<>\n]*)?>\z`)
	// tagStart is a bracket that could open such a tag. claude makes it "<\" where the text names the tag.
	tagStart = lazy.Regexp(`[<＜﹤‹«˂ᐸ⟨〈《❬❮❰]\\*`)
	// colour is an escape sequence that sets a colour or a style.
	colour = lazy.Regexp(`\x1b\[[\d;:]*m`)
	// imageLabels stand at the start of a prompt for the image files that it named.
	imageLabels = lazy.Regexp(`\A(?:\[Image #\d+\]\s*)+`)
	imagePath   = lazy.Regexp(`(?i)\.(?:png|jpe?g|gif|webp|bmp)['"]?\s*\z`)
)

// Same reports whether the text that a hook reported is the whole of the text
// sent, and no more. The harness may have normalised it, put it in a tag, or
// attached the images that it names.
func (h *Harness) Same(sent, reported string) bool {
	sent, reported = h.canonical(sent), h.canonical(reported)
	if sent == reported || sent == insideTag(reported) {
		return true
	}
	labels := imageLabels().FindString(reported)
	rest := reported[len(labels):]
	images := strings.Count(labels, "#")
	return images > 0 && (sameButImages(sent, rest, images) || sameButImages(sent, insideTag(rest), images))
}

// canonical removes the differences that leave a text the same to a reader.
func (h *Harness) canonical(text string) string {
	text = colour().ReplaceAllString(text, "")
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n").Replace(text)
	if n := h.profile.Input.TabSpaces; n > 0 {
		text = strings.ReplaceAll(text, "\t", strings.Repeat(" ", n))
	}
	text = strings.Map(func(c rune) rune {
		if invisible(c) {
			return -1
		}
		return c
	}, text)
	text = tagStart().ReplaceAllString(norm.NFC.String(text), "<")
	return strings.TrimSpace(text)
}

// invisible reports whether a character only steers how its neighbours are drawn.
func invisible(c rune) bool {
	return c > unicode.MaxASCII &&
		unicode.In(c, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Blank reports whether a character is white space or invisible.
func Blank(c rune) bool { return unicode.IsSpace(c) || invisible(c) }

// insideTag returns what is inside the tag that encloses a text, or the text if no tag does.
func insideTag(text string) string {
	if parts := wrapped().FindStringSubmatch(text); parts != nil && parts[1] == parts[3] {
		return strings.TrimSpace(parts[2])
	}
	return text
}

// sameButImages reports whether rest has the lines of sent, less one that names
// a file for each image. claude also drops the empty lines of such a prompt.
func sameButImages(sent, rest string, images int) bool {
	kept := filledLines(rest)
	for _, line := range filledLines(sent) {
		switch {
		case len(kept) > 0 && kept[0] == line:
			kept = kept[1:]
		case imagePath().MatchString(line):
			images--
		default:
			return false
		}
	}
	return len(kept) == 0 && images == 0
}

func filledLines(text string) []string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return slices.DeleteFunc(lines, func(line string) bool { return line == "" })
}
