package cliconfig

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/redact"
)

var (
	secretFile = lazy.Regexp(`(?i)^(?:\.env(?:\..*|rc)?|.*\.(?:env|pem|key|p12|pfx)|\.(?:npmrc|netrc|pypirc|pgpass)|` +
		`\.git-credentials|id_(?:rsa|dsa|ecdsa|ed25519)|history\.jsonl|\.claude\.json|` +
		`\.?(?:auth|oauth_creds|credentials?|secrets?|tokens?|client_secret.*|api[_-]?keys?)(?:\.(?:json|ya?ml|toml|txt))?)$`)
	sampleFile = lazy.Regexp(`\.(?:example|sample|template)$`)
	anyURL     = lazy.Regexp(`\b[a-z][a-z0-9+]*://[^\s"']+`)
)

func isSecretFile(path string) bool {
	name := filepath.Base(path)
	if !secretFile().MatchString(name) || sampleFile().MatchString(name) {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || !info.IsDir() // a skill may well be called "auth"
}

func inSecretFolder(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(part string) bool {
		return slices.Contains([]string{".ssh", ".gnupg", ".aws", ".kube", ".password-store", ".secrets"}, part)
	})
}

// holdsSecretFile looks at a folder's own entries.
func holdsSecretFile(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return isSecretFile(filepath.Join(dir, e.Name())) })
}

// variablesIn returns the variables that a value refers to, and whether it has nothing else but a scheme.
func variablesIn(value string) (names []string, only bool) {
	for _, match := range redact.Reference().FindAllStringSubmatch(value, -1) {
		names = append(names, match[1]+match[2]+match[3])
	}
	_, rest := cutScheme(redact.Reference().ReplaceAllString(value, ""))
	return names, len(names) > 0 && rest == ""
}

// cutScheme splits a header's value such as "Bearer TOKEN". The scheme keeps its space.
func cutScheme(value string) (scheme, rest string) {
	first, rest, found := strings.Cut(value, " ")
	if found && slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(first)) {
		return first + " ", rest
	}
	return "", value
}

// isPlainVariable reports whether a variable's value is surely no secret. Any other value stays outside.
func isPlainVariable(name, value string) bool {
	if _, only := variablesIn(value); only {
		return true
	}
	if short, secret := redact.ShortValue(name, value); short {
		return !secret
	}
	if redact.SecretName(name) || redact.CommandHoldsSecret(value) {
		return false
	}
	isPath := strings.HasPrefix(value, "~/") || filepath.IsAbs(value) && fspath.Exists(filepath.Dir(value))
	return isPath || anyURL().FindString(value) == value || scrub.Setting(name, value)
}
