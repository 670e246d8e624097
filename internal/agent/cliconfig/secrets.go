package cliconfig

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/redact"
)

const secretWords = `(?:(?:api|access|secret|private|license|auth)[_-]?key|(?:^|[_.-])(?:key|pat|pass|pwd|auth)|` +
	`token|secrets?|passw(?:or)?d|passphrase|credentials?|authorization|cookie)`

var (
	secretFile = lazy.Regexp(`(?i)^(?:\.env(?:\..*|rc)?|.*\.(?:env|pem|key|p12|pfx)|\.(?:npmrc|netrc|pypirc|pgpass)|` +
		`\.git-credentials|id_(?:rsa|dsa|ecdsa|ed25519)|history\.jsonl|\.claude\.json|` +
		`\.?(?:auth|oauth_creds|credentials?|secrets?|tokens?|client_secret.*|api[_-]?keys?)(?:\.(?:json|ya?ml|toml|txt))?)$`)
	sampleFile = lazy.Regexp(`\.(?:example|sample|template)$`)
	// secretName matches the name of a setting or a flag whose value is a secret.
	secretName = lazy.Regexp(`(?i)` + secretWords + `$`)
	// secretArgument matches a secret's name, as a flag or with "=" or ":", and the start of a literal value.
	secretArgument = lazy.Regexp(`(?i)(?:(?:^|\s)-[\w-]*?` + secretWords + `(?:=|\s+)|` + secretWords +
		`["']?(?:=|:\s*)(?:["']?(?:bearer|basic|token)\s+)?|\b(?:bearer|basic)\s+)["']?([^\s"']+)|` +
		`\s(?:-u|--user)[ =]["']?[^\s:]+:([^\s"']+)`)
	// vendorToken matches tokens that announce themselves.
	vendorToken = lazy.Regexp(`\b(?:gh[pousr]_|sk-|xox[a-z]-|AKIA|npm_|hf_)[\w-]{16,}|\bBearer [\w.~+/=-]{20,}`)
	// randomWord matches a UUID, or a long run of letters and digits. isRandom has the last word.
	randomWord = lazy.Regexp(`[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z0-9]{16,}`)
	anyURL     = lazy.Regexp(`\b[a-z][a-z0-9+]*://[^\s"']+`)
	// reference matches ${NAME}, ${NAME:-}, $NAME and {env:NAME}.
	reference   = lazy.Regexp(`\$\{(\w+)(?::-)?\}|\$([A-Za-z_]\w*)|\{env:(\w+)\}`)
	plainNumber = lazy.Regexp(`^(?:true|false|on|off|yes|no|debug|info|warn|error|[0-9.]{0,8})$`)
	// guardedName matches the names whose value is a secret even if it is a short number.
	guardedName = lazy.Regexp(`(?i)pass|pwd|secret|(?:^|_)pin(?:$|_)`)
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

// withoutTokens removes from prose what is surely a credential.
func withoutTokens(text string) string {
	return vendorToken().ReplaceAllStringFunc(redact.Credentials(text), func(word string) string {
		if strings.ContainsAny(word, "0123456789") {
			return redact.Removed
		}
		return word
	})
}

// tokenMarks are how the credentials start that withoutTokens knows by their form.
var tokenMarks = []string{
	"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "sk-", "sk_live_", "xox", "AKIA", "AIza", "npm_", "hf_",
	"eyJ", "Bearer ",
}

// mayHoldToken is a quick test for a large text, over which the patterns themselves would take too long.
func mayHoldToken(text string) bool {
	const window = 512
	for _, mark := range tokenMarks {
		for rest := text; ; {
			at := strings.Index(rest, mark)
			if at < 0 {
				break
			}
			start := rest[max(at-1, 0):min(at+window, len(rest))]
			startsWord := at == 0 || !unicode.IsLetter(rune(start[0]))
			if startsWord && withoutTokens(start) != start {
				return true
			}
			rest = rest[at+len(mark):]
		}
	}
	return strings.Contains(text, "PRIVATE KEY-----")
}

// holdsToken reports whether any setting's text holds a credential.
func holdsToken(text string) bool {
	return withoutTokens(redact.PrivateKeys(text)) != text ||
		slices.ContainsFunc(anyURL().FindAllString(text, -1), urlHoldsSecret)
}

// commandHoldsSecret is stricter than holdsToken, because a command line is where people paste tokens.
func commandHoldsSecret(line string) bool {
	for _, match := range secretArgument().FindAllStringSubmatch(line, -1) {
		value := match[1] + match[2]
		if !strings.ContainsAny(value[:1], "$-`*{") && !plainNumber().MatchString(value) && !scrub.OrdinaryWord(value) {
			return true
		}
	}
	isRandomArgument := func(word string) bool {
		parts := strings.Split(strings.TrimLeft(word, `"'`), "/")
		isPath := len(parts) > 2 && (parts[0] == "~" || parts[0] == "" && exists("/"+parts[1]))
		return !isPath && !strings.Contains(word, "sha256:") && !strings.Contains(word, "://") && isRandom(word)
	}
	return holdsToken(line) || slices.ContainsFunc(strings.Fields(line), isRandomArgument)
}

func urlHoldsSecret(text string) bool {
	u, err := url.Parse(reference().ReplaceAllString(text, ""))
	if err != nil {
		return strings.Contains(text, "@") || isRandom(text)
	}
	for name, values := range u.Query() {
		if (secretName().MatchString(name) || name == "sig") && values[0] != "" {
			return true
		}
	}
	password, _ := u.User.Password()
	return password != "" || isRandom(u.User.Username()+" "+u.Path+" "+u.RawQuery)
}

// isRandom reports whether a text has a word that looks generated.
func isRandom(text string) bool {
	return slices.ContainsFunc(randomWord().FindAllString(text, -1), func(word string) bool {
		digits := len(word) - len(strings.Map(withoutDigit, word))
		return digits >= 2 && digits < len(word)
	})
}

func withoutDigit(c rune) rune {
	if c >= '0' && c <= '9' {
		return -1
	}
	return c
}

// variablesIn returns the variables that a value refers to, and whether it has nothing else but a scheme.
func variablesIn(value string) (names []string, only bool) {
	for _, match := range reference().FindAllStringSubmatch(value, -1) {
		names = append(names, match[1]+match[2]+match[3])
	}
	_, rest := cutScheme(reference().ReplaceAllString(value, ""))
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
	if plainNumber().MatchString(value) {
		return !guardedName().MatchString(name) && (len(value) <= 5 || !secretName().MatchString(name))
	}
	if secretName().MatchString(name) || commandHoldsSecret(value) {
		return false
	}
	isPath := strings.HasPrefix(value, "~/") || filepath.IsAbs(value) && exists(filepath.Dir(value))
	return isPath || anyURL().FindString(value) == value || scrub.Setting(name, value)
}
