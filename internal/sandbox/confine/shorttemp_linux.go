package confine

import (
	"crypto/rand"
	"os"
	"path/filepath"
)

// maxTemp leaves room in the 107 bytes of a socket's path for what programs add. Python's multiprocessing adds 32.
const maxTemp = 72

const tempLinkPrefix = "/tmp/belay-"

// shortenTemp gives the agent a link in /tmp as its temp directory, if the real path is too long to hold a socket.
func (b *Sandbox) shortenTemp() {
	if len(b.Inside.Temp) <= maxTemp {
		return
	}
	link := tempLinkPrefix + rand.Text()[:12]
	if os.Symlink(b.Inside.Temp, link) == nil { // the long path serves for all else
		b.Inside.Temp = link
		b.tempLink = link
	}
}

func (b *Sandbox) removeTempLink() {
	if b.tempLink != "" {
		_ = os.Remove(b.tempLink) // one that stays leads nowhere
		b.tempLink = ""
	}
}

// RemoveTempLink removes the link to a temp directory, which stays if its keeper is killed.
func RemoveTempLink(temp string) {
	if len(temp) <= maxTemp {
		return
	}
	links, _ := filepath.Glob(tempLinkPrefix + "*")
	for _, link := range links {
		if target, _ := os.Readlink(link); target == temp {
			_ = os.Remove(link) // another user's is not ours to remove
		}
	}
}
