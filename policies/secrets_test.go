package policies

import (
	"strings"
	"testing"
)

func TestSecretIn(t *testing.T) {
	letters := func(n int) string { return strings.Repeat("x", n) }
	for text, want := range map[string]string{
		"-----BEGIN " + "PRIVATE KEY-----":         "private key",
		"-----begin openssh " + "private key-----": "private key",
		"-----BEGIN PUBLIC KEY-----":               "",
		"basic internationalization":               "authorization header",
		"Bearer\u00a0" + letters(16):               "authorization header",
		"bearer " + letters(15):                    "",
		"sk-" + letters(16):                        "credential-like token",
		"(akia" + letters(16) + ")":                "credential-like token",
		"sk-" + letters(15):                        "",
		"task-" + letters(20):                      "",
		"password=" + letters(12):                  "credential assignment",
		`API-Key : "` + letters(12):                "credential assignment",
		"password=" + letters(11) + " more":        "",
		"DB_PASSWORD=" + letters(12):               "",
		"é" + "Aa1" + letters(40) + ".":            "olimpyx token",
		"Aa1" + letters(41):                        "",
		"aa1" + letters(40):                        "",
		"agt_" + strings.Repeat("0f", 16):          "",
	} {
		if got := SecretIn(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestSecretsAreFoundBehindJSONEscapes(t *testing.T) {
	for text, found := range map[string]bool{
		`{"body":"see\nsk-abcdefghijklmnop"}`:                true,
		`{"a":[1e999,{"b":"password=\"abcdefghijkl\""}]}`:    true,
		`{"body":"\u0073k-abcdefghijklmnop","body":"clean"}`: true,
		`{"sk-abcdefghijklmnop":1}`:                          true,
		`{"body":"clean","n":[1,null]}`:                      false,
	} {
		if got := SecretInJSON([]byte(text)); (got != "") != found {
			t.Errorf("%s: got %q", text, got)
		}
	}
}
