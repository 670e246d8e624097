package briefing

import "testing"

func TestProseAboutACredentialIsLeft(t *testing.T) {
	for _, text := range []string{
		"Set token: required",
		"Password: Optional. API_KEY=missing, secret: rotated",
		`{"token": "required", "password": "string"}`,
		"(token: expired)",
	} {
		if got := redact(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAWordThatCouldBeACredentialIsRemoved(t *testing.T) {
	for text, want := range map[string]string{
		"password: swordfish":               "password: [removed]",
		"token: required1":                  "token: [removed]",
		"token: required,password=hunter2":  "token: [removed]",
		"token: required password: hunter2": "token: required password: [removed]",
		`secret: "required by nobody"`:      "secret: [removed]",
	} {
		if got := redact(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}
