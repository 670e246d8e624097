package registry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"maps"
	"slices"
)

func goModule(name string) []byte {
	root := "example.org/" + name + "@v1.0.0/"
	return zipOf(map[string]string{
		root + "go.mod":   "module example.org/" + name + "\n",
		root + "value.go": fmt.Sprintf("package %s\n\nconst Value = \"%[1]s from go\"\n", name),
	})
}

func npmPackage(name string) []byte {
	return tarOf(map[string]string{
		"package/package.json": fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name),
		"package/index.js":     fmt.Sprintf("module.exports = '%s from npm'\n", name),
	})
}

func wheel(name string) []byte {
	info := name + "-1.0.0.dist-info/"
	return zipOf(map[string]string{
		name + ".py":      fmt.Sprintf("value = '%s from pip'\n", name),
		info + "METADATA": "Metadata-Version: 2.1\nName: " + name + "\nVersion: 1.0.0\n",
		info + "WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "RECORD":   "",
	})
}

func crate(name string) []byte {
	return tarOf(map[string]string{
		name + "-1.0.0/Cargo.toml": fmt.Sprintf("[package]\nname = %q\nversion = \"1.0.0\"\n", name),
		name + "-1.0.0/src/lib.rs": fmt.Sprintf("pub const VALUE: &str = \"%s from cargo\";\n", name),
	})
}

// An archive in memory cannot fail, and is the same each time.
func zipOf(files map[string]string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f, _ := w.Create(name)
		_, _ = f.Write([]byte(files[name]))
	}
	_ = w.Close()
	return archive.Bytes()
}

func tarOf(files map[string]string) []byte {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		_ = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(files[name]))})
		_, _ = w.Write([]byte(files[name]))
	}
	_, _ = w.Close(), compressed.Close()
	return archive.Bytes()
}
