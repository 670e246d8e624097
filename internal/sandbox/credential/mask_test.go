package credential

import (
	"bytes"
	"encoding/base64"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func streamFor(secrets ...string) maskStream {
	m := newMask(secrets)
	return maskStream{mask: func() *mask { return m }}
}

// FuzzMask checks that no secret is left, that nothing else changes, and that the cuts make no difference.
func FuzzMask(f *testing.F) {
	f.Add("s3cr3t-s3", "s3cr3t s3cr3t-s3cr3t-s3 é\x00s3cr3t-s3", uint8(0))
	f.Add("aaaa", "aaa aaaaaaaaa", uint8(4))
	f.Add("a b/c+d=e\"", "a+b%2Fc%2Bd%3De%22 a b/c+d=e\"", uint8(1))
	f.Fuzz(func(t *testing.T, secret, text string, size uint8) {
		if clean, _ := Clean(secret); clean != secret || secret == "" || len(secret) > 100 || strings.Contains(secret, "*") {
			t.Skip()
		}
		forms := spellings(secret)
		want := []byte(text)
		for i := range len(text) {
			for _, form := range forms {
				if strings.HasPrefix(text[i:], form) {
					copy(want[i:], strings.Repeat("*", len(form)))
				}
			}
		}
		s := streamFor(forms...)
		var got []byte
		for piece := range slices.Chunk([]byte(text), int(size)+1) {
			got = append(got, s.next(piece, false)...)
		}
		got = append(got, s.next(nil, true)...)
		if !bytes.Equal(got, want) || bytes.Contains(got, []byte(secret)) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestASecretIsMaskedAtEveryPlaceInBase64(t *testing.T) {
	m := newMask(spellings(token))
	for _, user := range []string{"", "a", "ab", "abc"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			masked := m.all(encoding.EncodeToString([]byte(user + ":" + token + "!")))
			if strings.Count(masked, "*") < len(token)*4/3-2 {
				t.Errorf("after %q: %s", user, masked)
			}
		}
	}
}

func TestWhatIsHeldBackSaysNothingOfTheSecret(t *testing.T) {
	right, wrong := streamFor(token), streamFor(token)
	if a, b := right.next([]byte("echo "+token[:5]), false), wrong.next([]byte("echo other"), false); !bytes.Equal(a, b) {
		t.Errorf("a right guess gives %q, and a wrong one %q", a, b)
	}
	if got := right.next([]byte("\n"), false); string(got) != token[:5]+"\n" {
		t.Errorf("the end of a line gives %q", got)
	}
}

// frames is what a server has sent on a WebSocket.
type frames struct {
	io.Reader
	io.WriteCloser
}

// FuzzWebSocket checks that a message comes through whole and masked, however it is cut into frames.
func FuzzWebSocket(f *testing.F) {
	f.Add([]byte("the token is "+token), uint16(3))
	f.Add(bytes.Repeat([]byte(token+" "), 40), uint16(500))
	f.Add([]byte("\x81\x7f\xff\xff\xff\xff\xff\xff\xff\xff"), uint16(0))
	f.Fuzz(func(t *testing.T, message []byte, size uint16) {
		read := func(wire []byte) []byte {
			got, _ := io.ReadAll(&webSocket{ReadWriteCloser: frames{Reader: bytes.NewReader(wire)}, stream: streamFor(token)})
			return got
		}
		if bytes.Contains(read(message), []byte(token)) {
			t.Error("as raw frames, it shows the secret")
		}
		wire := frame(0x1, nil)
		for piece := range slices.Chunk(message, int(size)+1) {
			wire = slices.Concat(wire, frame(0, piece))
		}
		wire = slices.Concat(wire, frame(finalBit|0x9, []byte(token)), frame(finalBit, nil))
		want := newMask([]string{token}).all(string(message))
		if data, control := payloads(t, read(wire)); data != want || control != strings.Repeat("*", len(token)) {
			t.Errorf("got %q and the ping %q, want %q", data, control, want)
		}
	})
}

// payloads joins those of the data frames, and those of the control frames.
func payloads(t *testing.T, wire []byte) (data, control string) {
	rest := bytes.NewBuffer(wire)
	for s := (&webSocket{ReadWriteCloser: frames{Reader: rest}}); rest.Len() > 0; {
		if err := s.readHeader(); err != nil {
			t.Fatal(err)
		}
		if payload := string(rest.Next(int(s.left))); s.first&controlBit != 0 {
			control += payload
		} else {
			data += payload
		}
	}
	return data, control
}

func TestALongFrameIsPassedOnInFragments(t *testing.T) {
	message := strings.Repeat(" ", maxFragment-5) + token
	wire := bytes.NewReader(frame(finalBit|0x2, []byte(message)))
	got, _ := io.ReadAll(&webSocket{ReadWriteCloser: frames{Reader: wire}, stream: streamFor(token)})
	last := frame(finalBit, bytes.Repeat([]byte("*"), len(token)))
	if data, _ := payloads(t, got); got[0] != 0x2 || !bytes.HasSuffix(got, last) || len(data) != len(message) {
		t.Errorf("got %q ... %q", got[:12], got[len(got)-50:])
	}
}

func BenchmarkMask(b *testing.B) {
	binary := make([]byte, 32<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(binary)
	for name, piece := range map[string][]byte{"binary": binary, "base64": base64.StdEncoding.AppendEncode(nil, binary)} {
		b.Run(name, func(b *testing.B) {
			s := streamFor(spellings(token)...)
			b.SetBytes(int64(len(piece)))
			for b.Loop() {
				s.next(piece, false)
			}
		})
	}
}
