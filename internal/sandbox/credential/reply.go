package credential

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// mask covers every secret that the run has had so far, whichever host it is for. A reply can outlast a renewal.
func (x *exchange) mask() *mask {
	var renewals int64
	for _, c := range x.broker.all {
		renewals += c.secret.renewals.Load()
	}
	if x.latest != nil && x.renewals == renewals {
		return x.latest
	}
	x.latest, x.renewals = x.broker.mask(x.encodings), renewals
	return x.latest
}

// clean takes the secrets out of a reply's headers, and makes its body and trailers pass through the mask.
func (x *exchange) clean(reply *http.Response) error {
	m := x.mask()
	x.cleanHeader(reply.Header, m)
	x.cleanHeader(reply.Trailer, m) // only their names have come
	reply.Header.Del("Accept-Ranges")
	reply.Header.Del("Alt-Svc")
	reply.Status = ""
	if reply.StatusCode == http.StatusSwitchingProtocols {
		socket, ok := reply.Body.(io.ReadWriteCloser)
		if !ok || !strings.EqualFold(reply.Header.Get("Upgrade"), "websocket") {
			return errors.New("the server switched to a protocol in which belay cannot mask a secret")
		}
		reply.Body = &webSocket{ReadWriteCloser: socket, stream: maskStream{mask: x.mask}}
		return nil
	}
	if x.request.Method == http.MethodHead || reply.ContentLength == 0 || reply.Body == http.NoBody {
		reply.Trailer = nil
		_ = reply.Body.Close()
		reply.Body = http.NoBody
		return nil
	}
	decoded, err := decode(reply)
	if err != nil {
		return err
	}
	reply.Body = &maskedBody{
		maskedReader: maskedReader{source: decoded, stream: maskStream{mask: x.mask}},
		original:     reply.Body,
		ended:        func() { x.cleanHeader(reply.Trailer, x.mask()) },
	}
	return nil
}

// cleanHeader puts the placeholder back where it can, so that a redirect or a link to the next page still works.
func (x *exchange) cleanHeader(header http.Header, m *mask) {
	for name, values := range header {
		if lower := strings.ToLower(name); m.all(lower) != lower {
			delete(header, name)
		}
		for i, value := range values {
			for _, c := range x.granted {
				secret := c.secret.current()
				value = strings.NewReplacer(secret, c.placeholder, url.QueryEscape(secret), c.placeholder).Replace(value)
			}
			values[i] = m.all(value)
		}
	}
}

// decode returns a reply's body with no compression, and makes its headers say so.
func decode(reply *http.Response) (body io.Reader, err error) {
	switch encoding := strings.ToLower(strings.Join(reply.Header.Values("Content-Encoding"), ",")); encoding {
	case "", "identity":
		return reply.Body, nil
	case "gzip", "x-gzip":
		body, err = gzip.NewReader(reply.Body)
	case "deflate":
		body, err = zlib.NewReader(reply.Body)
	default:
		return nil, fmt.Errorf("the server answered in the encoding %.20q, in which belay cannot mask a secret", encoding)
	}
	if errors.Is(err, io.EOF) {
		body = http.NoBody
	} else if err != nil {
		return nil, errors.New("the server's reply is not compressed as it says")
	}
	reply.Header.Del("Content-Encoding")
	reply.Header.Del("Content-Length")
	reply.ContentLength = -1
	return body, nil
}

// A maskedBody is the body of a reply, as the agent gets it.
type maskedBody struct {
	maskedReader
	original io.Closer
	// ended is called once the trailers have come.
	ended func()
}

func (b *maskedBody) Read(p []byte) (int, error) {
	n, err := b.maskedReader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a Reader returns io.EOF itself
		err = errors.New(b.stream.mask().all(err.Error()))
	}
	return n, err
}

// Close comes before a reverse proxy reads the trailers.
func (b *maskedBody) Close() error {
	defer b.ended()
	return b.original.Close()
}
