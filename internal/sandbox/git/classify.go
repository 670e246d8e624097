package git

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/model/redact"
)

// A treatment is what becomes of one of the user's settings.
type treatment int

const (
	// asText is carried as it is.
	asText treatment = iota
	// asFile names a file that is copied, and asFolder a folder that is shared read-only.
	asFile
	asFolder
	// secret is a credential, or a way to get one.
	secret
	// outsideOnly is about the host's services or network, or is in a section that belay does not know.
	outsideOnly
)

// textSections are those whose settings are carried, but for the exceptions below. Any other may belong to a tool
// that keeps a token there.
var textSections = strings.Fields(`add advice alias am apply attr author blame branch checkout clean clone color column
	commit committer core delta diff difftool feature fetch filter format fsck gc gitflow gpg grep help hook i18n index
	init interactive lfs log mailmap merge mergetool notes pack pager pretty protocol pull push rebase receive remote
	repack rerere revert safe sequence sparse ssh stash status submodule tag trailer transfer url user versionsort
	worktree`)

// exceptions are by section and name, whatever the subsection.
var exceptions = map[string]treatment{
	"core.excludesfile": asFile, "core.attributesfile": asFile, "commit.template": asFile, "mailmap.file": asFile,
	"blame.ignorerevsfile": asFile, "diff.orderfile": asFile, "format.signaturefile": asFile, "fsck.skiplist": asFile,
	"gpg.allowedsignersfile": asFile, "gpg.revocationfile": asFile, "http.sslcainfo": asFile,

	"core.hookspath": asFolder, "init.templatedir": asFolder,

	"http.version": asText, "http.postbuffer": asText, "http.lowspeedlimit": asText, "http.lowspeedtime": asText,
	"http.sslverify": asText, "http.followredirects": asText,

	"core.askpass": secret, "http.extraheader": secret, "http.cookiefile": secret, "http.sslkey": secret,

	"core.fsmonitor": outsideOnly, "core.gitproxy": outsideOnly, "remote.proxy": outsideOnly,
}

func (s setting) treatment() treatment {
	section, subsection, name := s.split()
	how, isException := exceptions[section+"."+name]
	known := slices.Contains(textSections, section)
	switch {
	case s.key == "user.name" || s.key == "user.email":
		return asText
	case section == "credential", !known && redact.SecretName(name):
		return secret
	case redact.MentionsLogin(subsection), redact.MentionsLogin(s.value),
		section == "alias" && redact.HoldsRandomWord(s.value):
		return secret
	case section != "alias" && len(s.value) > len("false") && redact.SecretName(name):
		return secret
	case !utf8.ValidString(s.key + s.value), !isException && !known:
		return outsideOnly
	}
	return how
}

// label returns the key in a form that is safe to show, since a subsection can be a URL with a token.
func (s setting) label() string {
	section, subsection, name := s.split()
	if strings.ContainsAny(subsection, ":@/") || redact.MentionsLogin(subsection) {
		return section + ".*." + name
	}
	return s.key
}
