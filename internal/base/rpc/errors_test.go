package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/belay/belay/internal/base/hint"
)

const (
	errMissing Code = "missing"
	errBusy    Code = "busy"
)

func TestAnErrorKeepsItsCodeMessageAndHint(t *testing.T) {
	const fail Method[None, None] = "fail"
	for name, c := range map[string]struct {
		sent error
		code Code
	}{
		"no code":        {errors.New("it broke"), ""},
		"only a hint":    {hint.With(errors.New("it broke"), "use 100%% of it"), ""},
		"a bare code":    {errBusy, errBusy},
		"a hint outside": {hint.With(errMissing.Errorf("no %s", "dev"), "spawn it"), errMissing},
		"a hint inside":  {errMissing.Mark(hint.With(errors.New("no dev"), "spawn it")), errMissing},
		"wrapped":        {fmt.Errorf("cannot stop: %w", errMissing.Errorf("no dev")), errMissing},
		"two codes":      {errBusy.Mark(errMissing.Errorf("no dev")), errBusy},
	} {
		t.Run(name, func(t *testing.T) {
			h := Handlers{}
			fail.Handle(h, func(context.Context, None) (None, error) { return None{}, c.sent })
			direct := pair(t, h)
			relay := Handlers{}
			relay.Relay(func(context.Context, string) (*Conn, error) { return direct, nil })
			for _, conn := range []*Conn{direct, pair(t, relay)} {
				_, err := fail.Call(t.Context(), conn, None{})
				if err == nil || err.Error() != c.sent.Error() || hint.Of(err) != hint.Of(c.sent) {
					t.Fatalf("got %v with the hint %q", err, hint.Of(err))
				}
				for _, code := range []Code{errMissing, errBusy} {
					if errors.Is(err, code) != (code == c.code) {
						t.Errorf("matches %s: %t", code, errors.Is(err, code))
					}
				}
			}
		})
	}
}

func TestTheCodeIsSentBesideTheHint(t *testing.T) {
	got, err := json.Marshal(toWire(hint.With(errMissing.Errorf("no dev"), "spawn it")))
	const want = `{"code":-32000,"message":"no dev","data":{"hint":"spawn it","code":"missing"}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestMarkKeepsNil(t *testing.T) {
	if err := errBusy.Mark(nil); err != nil {
		t.Errorf("got %v", err)
	}
}
