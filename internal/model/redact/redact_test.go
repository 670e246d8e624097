package redact

import "testing"

func TestProseAboutACredentialIsLeft(t *testing.T) {
	for _, text := range []string{
		"Set token: required",
		"Password: Optional. API_KEY=missing, secret: rotated",
		`{"token": "required", "password": "string"}`,
		"(token: expired)",
		`export TOKEN="$(sh ./fetch)"`,
	} {
		if got := Text(text); got != text {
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
		if got := Text(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestRedact(t *testing.T) {
	const s = "S3cretS3cretS3cretS3cret"
	for text, want := range map[string]string{
		"use ghp_" + s + " to push": "use [removed] to push", "Authorization: Bearer\n" + s + " ok": "Authorization: Bearer\n[removed] ok",
		"DB_PASSWORD=" + s: "DB_PASSWORD=[removed]", `{"api_key": "two words"}`: `{"api_key": [removed]}`, "password :\n" + s: "password :\n[removed]",
		"postgres://u:" + s + "@db:5432/x": "postgres://u:[removed]@db:5432/x", "eyJhbGci.eyJzdWIi." + s: "[removed]",
		"a\n-----BEGIN RSA PRIVATE KEY-----\n" + s + "\n-----END RSA PRIVATE KEY-----\nb": "a\n[removed]\nb",
		"redis://:" + s + "@h": "redis://:[removed]@h", "pg://u:$" + s + "@h": "pg://u:[removed]@h", `pg://u:a"b@h`: "pg://u:[removed]@h",
		"a token is at http://host:8080/x": "a token is at http://host:8080/x",
	} {
		if got := Text(text); got != want {
			t.Errorf("%q gave %q", text, got)
		}
	}
}
