package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/profile"
)

// A login shell reads /etc/profile, which on Debian and others sets PATH anew. Programs such as
// codex run every command in one. So the files that it reads next, in the home, put PATH back.
const (
	pathScript = ".belay/path.sh"
	// pathScriptText leaves PATH alone if it still contains the agent's PATH, so the script can run twice.
	pathScriptText = `# belay writes this file at each start. It gives a login shell the agent's PATH back.
belay_path=%s
case ":$PATH:" in
*":$belay_path:"*) ;;
*) export PATH="$belay_path${PATH:+:$PATH}" ;;
esac
unset belay_path
`
	loadPathScript = `if [ -r "$HOME/` + pathScript + `" ]; then . "$HOME/` + pathScript + `"; fi` + "\n"

	// readLikeBash is what bash does when there is no .bash_profile.
	readLikeBash = `if [ -r ~/.bash_login ]; then . ~/.bash_login; elif [ -r ~/.profile ]; then . ~/.profile; fi` + "\n"
)

// loginFiles maps the login files of sh, bash and zsh to the text that a new one gets. bash would read
// .profile, but only until an installer creates .bash_profile by appending to it.
var loginFiles = map[string]string{".profile": "", ".bash_profile": readLikeBash, ".zprofile": ""}

// keepPath makes login shells in this home begin their PATH with the given one.
func (h home) keepPath(path string) error {
	if path == "" {
		return nil
	}
	script := fmt.Appendf(nil, pathScriptText, scrub.ShellWord(path))
	if err := h.put(profile.File{Path: pathScript}, script, nil); err != nil {
		return err
	}
	for name, initial := range loginFiles {
		if err := h.loadPathFirst(name, initial); err != nil {
			return err
		}
	}
	return nil
}

// loadPathFirst puts loadPathScript at the top of a login file, so that the agent's own lines build on its PATH.
func (h home) loadPathFirst(name, initial string) error {
	info, err := h.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return h.replace(name, []byte(loadPathScript+initial))
	case err != nil:
		return err
	case info.Mode()&fs.ModeSymlink != 0:
		return h.wrapLink(name)
	}
	// What is not a readable file is left as the agent made it.
	if own, err := h.read(name); err == nil && !bytes.Contains(own, []byte(loadPathScript)) {
		return h.replace(name, append([]byte(loadPathScript), own...))
	}
	return nil
}

// wrapLink renames a login file that is a link, and leaves it to the shell in the sandbox to follow.
func (h home) wrapLink(name string) error {
	link := name + ".link"
	if err := h.root.RemoveAll(link); err != nil {
		return err
	}
	if err := h.root.Rename(name, link); err != nil {
		return err
	}
	loadLink := fmt.Sprintf(`if [ -r "$HOME/%[1]s" ]; then . "$HOME/%[1]s"; fi`+"\n", link)
	return h.replace(name, []byte(loadPathScript+loadLink))
}
