package redact

import "testing"

func TestEachTestFindsItsSecrets(t *testing.T) {
	t.Parallel()
	const random = "a1B2c3D4e5F6g7H8i9J0"
	tests := []struct {
		mark byte
		test func(string) bool
	}{{'m', MayHoldToken}, {'t', HoldsToken}, {'c', CommandHoldsSecret}, {'l', MentionsLogin}, {'s', LooksSecret}}
	for text, want := range map[string]string{
		"ghr_" + random:     "mtcls",
		"rk_live_" + random: "mtcls",
		"npm_" + random:     "mtcls",
		"-----BEGIN PGP PRIVATE KEY BLOCK-----\nabc":   "mtcls",
		"https://me:hunter2@example.org":               "-tcls",
		"https://example.org/hook/" + random:           "-tcls",
		"sshpass -p hunter2 ssh example.org":           "--cls",
		"curl -ume:hunter2 https://example.org":        "--cls",
		"deploy --license-key hunter2":                 "--cls",
		"curl -H 'Authorization: Bearer ${TOKEN}'":     "---ls",
		"key::ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIP":  "--c-s",
		"3AA5C34371567BD2":                             "--c-s",
		"me:hunter2@example.org":                       "----s",
		"log --graph --pretty=format:'%h %s' --all -u": "-----",
		"https://example.org/simple/":                  "-----",
	} {
		got := []byte("-----")
		for i, c := range tests {
			if c.test(text) {
				got[i] = c.mark
			}
		}
		if string(got) != want {
			t.Errorf("%q is found by %s, want %s", text, got, want)
		}
	}
}

func TestSecretNames(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][2]bool{
		"smtppass": {true, true}, "apiKey": {true, true}, "SENTRY_DSN": {true, true}, "GH_PAT": {true, true},
		"OP_SESSION_me": {false, true}, "signingkey": {false, true}, "bypass": {}, "PATH": {}, "SSH_AUTH_SOCK": {},
	} {
		if got := [2]bool{SecretName(name), SecretVariable(name)}; got != want {
			t.Errorf("%s as a setting and as a variable: %v, want %v", name, got, want)
		}
	}
}
