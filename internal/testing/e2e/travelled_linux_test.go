package e2e

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// zipOf packs files under a prefix, with whatever else more adds, and returns the path of the zip.
func (w *world) zipOf(files map[string]string, prefix string, more func(*zip.Writer)) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		if strings.HasSuffix(prefix, `\`) {
			name = strings.ReplaceAll(name, "/", `\`)
		}
		entry, err := archive.Create(prefix + name)
		w.must(err)
		_, err = entry.Write([]byte(content))
		w.must(err)
	}
	if more != nil {
		more(archive)
	}
	w.must(archive.Close())
	return w.write("évidence (1).zip", packed.String())
}

func TestAnExportVerifiesAfterATripThroughADesktop(t *testing.T) {
	t.Parallel()
	const appleDouble = "\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X"
	w := newWorld(t)
	out := w.path("out")
	w.belay("run", "--name", "a", "--out", out, "--artifact", "result", "--", "sh", "-c", "echo good > result")
	for name, content := range map[string]string{
		".DS_Store": "\x00\x00\x00\x01Bud1", "runs/.DS_Store": "\x00\x00\x00\x01Bud1", "runs/a/Thumbs.db": "\xd0\xcf",
		"runs/a/1/desktop.ini": "[.ShellClassInfo]", "runs/a/1/._trace.jsonl": appleDouble,
		"runs/__MACOSX/._a": appleDouble,
	} {
		w.write("out/"+name, content)
	}
	w.fails(w.try("verify", out), 0, "not checked", "runs/a/Thumbs.db")
	for _, planted := range []string{"runs/a/1/._junit.xml", "runs/__MACOSX/junit.xml", "runs/a/1/.DS_Store/junit.xml"} {
		path := w.write("out/"+planted, "<testsuites/>")
		w.fails(w.try("verify", out), 1, "added: "+path)
		w.must(os.Remove(path))
	}

	files := map[string]string{}
	w.must(fs.WalkDir(os.DirFS(out), ".", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			files[name] = w.file("../out/" + name)
		}
		return err
	}))
	adding := func(header zip.FileHeader) func(*zip.Writer) {
		return func(archive *zip.Writer) {
			_, err := archive.CreateRaw(&header)
			w.must(err)
		}
	}
	for _, prefix := range []string{"", "./", "ci/out/", `out\`} {
		path := w.zipOf(files, prefix, adding(zip.FileHeader{Name: "__MACOSX/._out"}))
		w.contains(w.belay("verify", path), "a, run 1: intact")
	}
	link := zip.FileHeader{Name: "runs/link"}
	link.SetMode(fs.ModeSymlink)
	for says, header := range map[string]zip.FileHeader{
		"added: ":            {Name: "runs/a/2/closing-receipt.json"},
		"outside the folder": {Name: "../escaped"},
		"holds it twice":     {Name: "junit.xml"},
		"not a regular file": link,
		"2 GiB":              {Name: "large", UncompressedSize64: 3 << 30},
	} {
		w.fails(w.try("verify", w.zipOf(files, "", adding(header))), 1, says)
	}
	altered := maps.Clone(files)
	altered["runs/a/1/artifacts/result"] = "evil\n"
	path := w.zipOf(altered, "out/", nil)
	w.fails(w.try("verify", path), 1, "altered: "+path+"/out/runs/a/1/artifacts/result")
	w.must(os.Truncate(path, 500))
	w.fails(w.try("verify", path), 1, "nor a whole zip")
	if left, _ := filepath.Glob(w.path("belay-verify-*")); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}
