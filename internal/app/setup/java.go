package setup

import (
	"archive/zip"
	"context"
	"encoding/xml"
	"io/fs"
	"path/filepath"

	"github.com/belay/belay/internal/base/fspath"
)

// askMaven reads the default repository from Maven's own library, since starting Maven takes seconds.
func (f *finding) askMaven(context.Context) bool {
	program := f.program("mvn")
	if program == "" || f.found["maven"].ReplacesDefault {
		return program != ""
	}
	jars, _ := filepath.Glob(filepath.Join(fspath.Real(program), "../../lib/maven-model-builder*.jar"))
	for _, jar := range jars {
		for _, repository := range parentRepositories(jar) {
			f.addSite(repository, builtIn)
			return true
		}
	}
	f.note("cannot find the default repository of maven")
	return true
}

// parentRepositories returns the repositories of the POM that every project inherits.
func parentRepositories(jar string) []string {
	archive, err := zip.OpenReader(jar)
	if err != nil {
		return nil
	}
	defer archive.Close()
	text, _ := fs.ReadFile(archive, "org/apache/maven/model/pom-4.0.0.xml")
	var pom struct {
		URLs []string `xml:"repositories>repository>url"`
	}
	_ = xml.Unmarshal(text, &pom)
	return pom.URLs
}

func (f *finding) askGradle(context.Context) bool {
	installed := f.program("gradle") != "" || len(f.found["gradle"].Caches) > 0 // most projects bring their own
	if installed {
		f.note("each Gradle project names its own repositories: belay why will list those that an agent is refused")
	}
	return installed
}
