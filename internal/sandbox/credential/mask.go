package credential

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// shortestPart is the shortest part or encoding of a secret that is masked. Shorter ones turn up by chance.
const shortestPart = 8

var percentEscape = lazy.Regexp(`%[0-9A-F]{2}`)

// spellings returns the ways in which a server is likely to repeat a secret.
func spellings(value string) []string {
	// A server may take "Bearer TOKEN", "USER:PASSWORD" or the base64 of that apart.
	secrets := []string{value, value[strings.LastIndexByte(value, ' ')+1:]}
	if decoded, err := base64.StdEncoding.DecodeString(secrets[1]); err == nil && bytes.ContainsRune(decoded, ':') {
		secrets = append(secrets, string(decoded))
	}
	_, password, _ := strings.Cut(secrets[len(secrets)-1], ":")

	var all []string
	for _, text := range append(secrets, password) {
		all = append(all, strings.ToLower(text), strings.ToUpper(text), hex.EncodeToString([]byte(text)))
		for _, form := range append(withinBase64(text), text) {
			all = append(all, escapings(form)...)
		}
	}
	all = slices.DeleteFunc(all, func(form string) bool { return len(form) < shortestPart })
	all = append(all, escapings(value)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// escapings returns a text as it is, and as it is written in a URL, in JSON and in HTML.
func escapings(text string) []string {
	query := url.QueryEscape(text)
	quoted, _ := json.Marshal(text)
	inJSON := string(quoted[1 : len(quoted)-1])
	plainJSON := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
	return []string{
		text, query, url.QueryEscape(query), percentEscape().ReplaceAllStringFunc(query, strings.ToLower),
		url.PathEscape(text), strings.NewReplacer("%2F", "/", "+", "%20").Replace(query),
		inJSON, plainJSON, strings.ReplaceAll(plainJSON, "/", `\/`), strings.ReplaceAll(plainJSON, "+", `\u002B`),
		strings.ReplaceAll(inJSON, "=", `\u003d`), html.EscapeString(text),
	}
}

// withinBase64 returns what the base64 of any text that holds this one must contain. That depends on where in a
// group of three bytes the text starts.
func withinBase64(text string) (all []string) {
	for before := range 3 {
		padded := append(make([]byte, before), text...)
		from, to := (before*8+5)/6, len(padded)*8/6
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			all = append(all, encoding.EncodeToString(padded)[from:max(from, to)])
		}
	}
	return all
}

// A mask overwrites secrets with asterisks. The length stays, so that no framing breaks.
type mask struct {
	forms             [][]byte
	shortest, longest int
	// inSecret marks the bytes that a secret could hold.
	inSecret [256]bool
}

func newMask(forms []string) *mask {
	const usual = `abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~+/=%\`
	m := &mask{shortest: MaxSize}
	for _, c := range []byte(usual + strings.Join(forms, "")) {
		m.inSecret[c] = true
	}
	for _, form := range forms {
		m.forms = append(m.forms, []byte(form))
		m.shortest, m.longest = min(m.shortest, len(form)), max(m.longest, len(form))
	}
	return m
}

// cover overwrites in out each place where text has a secret. The two have one length.
// It searches only words that are long enough, and so skips nearly all of a binary file.
func (m *mask) cover(out, text []byte) {
	for start := 0; start+m.shortest <= len(text); {
		last := start + m.shortest - 1
		for last >= start && m.inSecret[text[last]] {
			last--
		}
		if last >= start {
			start = last + 1
			continue
		}
		end := start + m.shortest
		for end < len(text) && m.inSecret[text[end]] {
			end++
		}
		m.coverWord(out[start:end], text[start:end])
		start = end
	}
}

func (m *mask) coverWord(out, text []byte) {
	for _, form := range m.forms {
		for at := 0; ; at++ {
			offset := bytes.Index(text[at:], form)
			if offset < 0 {
				break
			}
			at += offset
			for i := range form {
				out[at+i] = '*'
			}
		}
	}
}

func (m *mask) all(text string) string {
	out := []byte(text)
	m.cover(out, []byte(text))
	return string(out)
}

// A maskStream masks a text that comes in pieces.
//
// It holds back the last word of each piece, whatever that is. scrub.Blanker holds back only what starts like a
// secret, and so an agent that can make a server echo could guess a secret byte by byte.
type maskStream struct {
	mask func() *mask
	// text is the stream from the first byte that was held back, and masked is the same with what was found so far.
	text, masked []byte
	// given is how much of them the last call returned.
	given int
}

// next takes a piece, and returns what may be shown. The result is valid until the next call.
func (s *maskStream) next(piece []byte, last bool) []byte {
	s.text = append(slices.Delete(s.text, 0, s.given), piece...)
	s.masked = append(slices.Delete(s.masked, 0, s.given), piece...)
	m := s.mask()
	m.cover(s.masked, s.text)
	s.given = len(s.text)
	for !last && s.given > 0 && len(s.text)-s.given < m.longest-1 && m.inSecret[s.text[s.given-1]] {
		s.given--
	}
	return s.masked[:s.given]
}

// maskedReader reads through a mask. What was held back when the source fails is never given.
type maskedReader struct {
	source io.Reader
	stream maskStream
	ready  []byte
	err    error
}

func (r *maskedReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil && len(p) > 0 {
		var n int
		n, r.err = r.source.Read(p)
		r.ready = r.stream.next(p[:n], r.err == io.EOF) //nolint:errorlint // a Reader returns io.EOF itself
		clear(p[:n])
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	if len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}
