package snapshot

import (
	"fmt"
	"strings"
	"testing"
)

func TestGitVerifiesAndReadsAPack(t *testing.T) {
	for format, hashSize := range map[string]int{"sha1": 20, "sha256": 32} {
		f := newFixture(t, "git init -q --bare --object-format="+format+"; rmdir objects/pack")
		p := newPack(hashSize)
		var files []file
		var want string
		// A header grows at 16 and 2,048 bytes, and zlib starts a block at 65,536. Two files have one content.
		for i, size := range []int{0, 15, 16, 16, 2047, 2048, 65536, 300000} {
			content := strings.Repeat("x", size)
			files = append(files, file{Path: fmt.Sprint("a/", i), Mode: 0o100644, ID: p.add("blob", []byte(content))})
			want += content + ","
		}
		tree := p.addTree(files)
		f.must(p.save(f.work + "/objects"))

		got := f.sh("git verify-pack objects/pack/*.idx; for i in {0..7}; do git show " + tree + ":a/$i; printf ,; done")
		if got != want {
			t.Errorf("%s: git read %d bytes, which are not the %d that were saved", format, len(got), len(want))
		}
	}
}
