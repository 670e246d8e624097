package redact

import (
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/policies"
)

// This file decides which of the user's settings stay outside a sandbox. There are several tests, because what is
// suspect in one place is ordinary in another: "Bearer $TOKEN" in a hook, or a key's fingerprint in git's settings.
// Each test of a value includes HoldsToken, and LooksSecret includes them all.

const secretWords = `(?:(?:api|access|secret|private|license|auth)[_-]?key|(?:^|[_.-])(?:key|pat|pass|pwd|auth)|` +
	`token|secrets?|passw(?:or)?d|passphrase|credentials?|authorization|cookie)`

var (
	secretName = lazy.Regexp(`(?i)(?:` + secretWords + `|pass|[_.-]dsn)$`)
	// wordInPass matches the words that only happen to end like a password's name.
	wordInPass     = lazy.Regexp(`(?i)(?:by|com)pass$`)
	secretVariable = lazy.Regexp(
		`(?i)(key|token|secret|passw(or)?d|passphrase|credential|cookie)s?(_|$)|^(OP|BW)_SESSION`)
	// secretArgument matches a secret's name, as a flag or with "=" or ":", and the start of a literal value.
	secretArgument = lazy.Regexp(`(?i)(?:(?:^|\s)-[\w-]*?` + secretWords + `(?:=|\s+)|` + secretWords +
		`["']?(?:=|:\s*)(?:["']?(?:bearer|basic|token)\s+)?|\b(?:bearer|basic)\s+|\bsshpass\s+-p\s*)["']?([^\s"']+)|` +
		`\s(?:-u|--user)[ =]?["']?[^\s:]+:([^\s"']+)`)
	// loginForm matches a token as a URL's user or in its query, and a password as an argument, however plain.
	loginForm = lazy.Regexp(`(?i)https?://[^\s/]*@|[?&](key|sig|auth)=|authorization:|sshpass|` +
		`--(password|token|secret|api-key)[ =]+[^\s$]|\s(-u|--user)[ =]*["']?[^\s:]+:[^\s$]`)
	// loginOrFlag matches USER:PASSWORD@HOST, and an option of a command that takes a secret.
	loginOrFlag = lazy.Regexp(`(?i)\S:\S+@\w|(^|\s)-[\w.-]*(token|passw|secret|key|auth)`)
	// randomWord matches a UUID, or a long run of letters and digits. isRandom has the last word.
	randomWord = lazy.Regexp(`[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z0-9]{16,}`)
	anyURL     = lazy.Regexp(`\b[a-z][a-z0-9+]*://[^\s"']+`)
	// Reference matches ${NAME}, ${NAME:-}, $NAME and {env:NAME}. One of its groups is the name.
	Reference   = lazy.Regexp(`\$\{(\w+)(?::-)?\}|\$([A-Za-z_]\w*)|\{env:(\w+)\}`)
	plainNumber = lazy.Regexp(`^(?:true|false|on|off|yes|no|debug|info|warn|error|[0-9.]{0,8})$`)
	// guardedName matches the names whose value is a secret even if it is a short number.
	guardedName = lazy.Regexp(`(?i)pass|pwd|secret|(?:^|_)pin(?:$|_)`)
)

// SecretName reports whether a setting or a flag of this name has a secret as its value.
func SecretName(name string) bool {
	return secretName().MatchString(name) && !wordInPass().MatchString(name)
}

// SecretVariable is SecretName for the environment, where the telling word may be anywhere in the name.
func SecretVariable(name string) bool { return SecretName(name) || secretVariable().MatchString(name) }

// ShortValue reports whether a value is a switch or a short number, and if so, whether its name makes it a secret.
func ShortValue(name, value string) (short, secret bool) {
	short = plainNumber().MatchString(value)
	return short, short && (guardedName().MatchString(name) || len(value) > 5 && SecretName(name))
}

// HoldsToken reports whether a text holds a credential of a known form, or a URL with one. It suits any text.
func HoldsToken(text string) bool {
	return Tokens(PrivateKeys(text)) != text || slices.ContainsFunc(anyURL().FindAllString(text, -1), urlHoldsSecret)
}

// CommandHoldsSecret is for a command line, where people paste tokens. A variable in place of the secret is fine.
func CommandHoldsSecret(line string) bool {
	return holdsSecretArgument(line) || HoldsToken(line) || slices.ContainsFunc(strings.Fields(line), isRandomArgument)
}

// MentionsLogin is for settings that have no use for a login, but may have for a hash. It is quick on most texts.
func MentionsLogin(text string) bool {
	return mayMentionLogin(text) &&
		(loginForm().MatchString(text) || Text(text) != text || holdsSecretArgument(text) || HoldsToken(text))
}

// HoldsRandomWord reports whether a command has a word, other than a path, that could be a token. It is quick too.
func HoldsRandomWord(command string) bool {
	return slices.ContainsFunc(strings.Fields(command), func(word string) bool {
		isPath := strings.HasPrefix(strings.TrimLeft(word, `!"'`), "/")
		return !isPath && mayMentionLogin(word) && (RandomWords(word) != word || isRandomArgument(word))
	})
}

// LooksSecret is the strictest test, for a value that costs little to leave out.
func LooksSecret(text string) bool {
	return loginOrFlag().MatchString(text) || policies.SecretIn(text) != "" || RandomWords(Settings(text)) != text ||
		CommandHoldsSecret(text) || MentionsLogin(text)
}

func holdsSecretArgument(line string) bool {
	line = strings.ReplaceAll(line, "key::", " ") // git writes that before a public key
	return slices.ContainsFunc(secretArgument().FindAllStringSubmatch(line, -1), func(match []string) bool {
		value := match[1] + match[2]
		return !strings.ContainsAny(value[:1], "$-`*{") && !plainNumber().MatchString(value) && !scrub.OrdinaryWord(value)
	})
}

var loginWords = []string{"://", "key", "token", "secret", "pass", "auth", "bearer", "-u ", "--user"}

// mayMentionLogin spares most settings, and so each launch, the patterns.
func mayMentionLogin(text string) bool {
	lower := strings.ToLower(text)
	if slices.ContainsFunc(loginWords, func(word string) bool { return strings.Contains(lower, word) }) {
		return true
	}
	isBreak := func(c rune) bool { return c != '_' && c != '-' && !unicode.IsLetter(c) && !unicode.IsDigit(c) }
	return slices.ContainsFunc(strings.FieldsFunc(text, isBreak), func(word string) bool {
		const shortestToken = 20
		return len(word) >= shortestToken
	})
}

func urlHoldsSecret(text string) bool {
	u, err := url.Parse(Reference().ReplaceAllString(text, ""))
	if err != nil {
		return strings.Contains(text, "@") || isRandom(text)
	}
	for name, values := range u.Query() {
		if (SecretName(name) || name == "sig") && values[0] != "" {
			return true
		}
	}
	password, _ := u.User.Password()
	return password != "" || isRandom(u.User.Username()+" "+u.Path+" "+u.RawQuery)
}

func isRandomArgument(word string) bool {
	return isRandom(word) && !isPath(word) && !strings.Contains(word, "sha256:") && !strings.Contains(word, "://")
}

// isPath tells a path from a token in base64 that starts with a slash.
func isPath(word string) bool {
	parts := strings.Split(strings.TrimLeft(word, `"'`), "/")
	if len(parts) <= 2 || parts[0] != "" {
		return len(parts) > 2 && parts[0] == "~"
	}
	_, err := os.Stat("/" + parts[1])
	return err == nil
}

// isRandom reports whether a text has a word that looks generated.
func isRandom(text string) bool {
	return slices.ContainsFunc(randomWord().FindAllString(text, -1), func(word string) bool {
		digits := countDigits(word)
		return digits >= 2 && digits < len(word)
	})
}

func countDigits(word string) int {
	return len(word) - len(strings.Join(strings.FieldsFunc(word, unicode.IsDigit), ""))
}
