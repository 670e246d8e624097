package export

import (
	"bytes"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
)

const (
	// macFolder is where a zip made on a Mac keeps its AppleDouble files.
	macFolder = "__MACOSX"
	// An AppleDouble file holds what macOS knows of the file whose name follows its "._".
	appleDoubleMagic = "\x00\x05\x16\x07"
	maxAppleDouble   = 16 << 20
)

// litterNames are the files that a file manager leaves in a folder that it has shown.
var litterNames = []string{".ds_store", "thumbs.db", "ehthumbs.db", "desktop.ini", ".directory"}

// isLitter reports whether a desktop has left a file, and so nobody could take it for evidence.
// Any name can follow "._", so such a file must also be what its name says.
func isLitter(path string, e fs.DirEntry) bool {
	if !e.Type().IsRegular() {
		return false
	}
	if !strings.HasPrefix(e.Name(), "._") {
		return slices.Contains(litterNames, strings.ToLower(e.Name()))
	}
	content, err := nolink.Read(path, maxAppleDouble)
	return err == nil && bytes.HasPrefix(content, []byte(appleDoubleMagic))
}
