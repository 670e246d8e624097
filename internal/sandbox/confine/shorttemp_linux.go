package confine

import (
	"crypto/rand"
	"os"
)

// maxTemp leaves room in the 107 bytes of a socket's path for what programs add. Python's multiprocessing adds 32.
const maxTemp = 72

// shortenTemp gives the agent a link in /tmp as its temp directory, if the real path is too long to hold a socket.
func (b *Sandbox) shortenTemp() {
	if len(b.Inside.Temp) <= maxTemp {
		return
	}
	link := "/tmp/belay-" + rand.Text()[:12]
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
