package setup

import (
	"context"
	"html"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/lazy"
)

// pipDefaults prints pip's own index and the host of its files. With no pip installed, it asks the one that a new
// virtual environment would get. It prints nothing if there is neither.
const pipDefaults = `
import glob, importlib.util, os, sys, sysconfig
for folder in sysconfig.get_config_var("WHEEL_PKG_DIR"), os.path.dirname(os.__file__) + "/ensurepip/_bundled":
    sys.path += glob.glob(str(folder) + "/pip-*.whl")
if importlib.util.find_spec("pip"):
    sys.modules["pip._internal"] = package = type(sys)("pip._internal")  # its own start is slow
    package.__path__ = [importlib.util.find_spec("pip").submodule_search_locations[0] + "/_internal"]
    from pip._internal.models.index import PyPI
    print(PyPI.simple_url, "https://" + PyPI.file_storage_domain)
`

var (
	pipSetting = lazy.Regexp(`(?m)^(?:global|install|:env:)\.((?:extra-)?index-url|find-links)='(.*)'$`)
	uvDefault  = lazy.Regexp(`by default: <?(https://[^\s>)]+)`)
	hyperlink  = lazy.Regexp(`href="([^"]+)"`)
)

func (f *finding) askPip(ctx context.Context) bool {
	program, python := f.program("pip", "pip3"), f.program("python3", "python")
	if program == "" && python == "" {
		return false
	}
	var defaults []string
	var asking sync.WaitGroup
	asking.Go(func() { defaults = f.pipDefaults(ctx) })
	replaced := f.found["pip"].ReplacesDefault
	if program != "" {
		out, _ := f.answer(ctx, question{program: program, args: []string{"config", "list"}})
		for _, setting := range pipSetting().FindAllStringSubmatch(out, -1) {
			replaced = replaced || setting[1] == "index-url"
			for address := range strings.FieldsSeq(strings.ReplaceAll(setting[2], `\n`, " ")) {
				f.addSite(address, configured)
			}
		}
	}
	asking.Wait()
	f.findPythonDownloads(ctx, defaults, replaced)
	return program != "" || defaults != nil
}

// pipDefaults returns pip's default index and the URL of its files, or nil.
func (m *machine) pipDefaults(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if python := m.program("python3", "python"); python != "" {
		out, _ := m.command(ctx, python, "-I", "-B", "-c", pipDefaults).Output()
		if words := strings.Fields(string(out)); len(words) == 2 {
			return words
		}
	}
	return nil
}

func (f *finding) askUV(ctx context.Context) bool {
	program := f.program("uv")
	if program == "" {
		return false
	}
	replaced := f.found["uv"].ReplacesDefault
	defaults := f.pipDefaults(ctx)
	if defaults == nil && !replaced {
		help, _ := f.answer(ctx, question{program: program, args: []string{"pip", "install", "--help"}})
		if match := uvDefault().FindStringSubmatch(help); match != nil {
			f.addSite(match[1], builtIn)
			replaced = true
		}
	}
	f.findPythonDownloads(ctx, defaults, replaced)
	return true
}

// findPythonDownloads adds the default index unless it is replaced, and the hosts that the indexes link to.
func (f *finding) findPythonDownloads(ctx context.Context, defaults []string, replaced bool) {
	switch {
	case !replaced && defaults != nil:
		f.addSite(defaults[0], builtIn)
	case !replaced:
		f.note("cannot find the default index of " + f.name)
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	for _, index := range slices.Clone(f.sites) {
		if own, ok := parseSite(strings.Join(defaults[:min(1, len(defaults))], ""), builtIn); ok && own.Host == index.Host {
			f.addSite(defaults[1], builtIn)
		} else if !f.askIndex(ctx, index) {
			f.noteUnknownDownloads(index)
		}
	}
}

// askIndex looks at the links of one project: pip itself, which every mirror has, or else the first on the index.
func (f *finding) askIndex(ctx context.Context, index site) bool {
	project, err := f.fetch(ctx, index, "pip/")
	if err != nil {
		list, _ := f.fetch(ctx, index, "/")
		first := hyperlink().FindStringSubmatch(list.text)
		if first == nil {
			return false
		}
		name := strings.Trim(first[1], "/")
		if project, err = f.fetch(ctx, index, name[strings.LastIndexByte(name, '/')+1:]+"/"); err != nil {
			return false
		}
	}
	f.addAnswered(project.url.String(), index)
	for _, link := range hyperlink().FindAllStringSubmatch(project.text, -1) {
		file, err := project.url.Parse(html.UnescapeString(link[1]))
		if err == nil && (strings.HasSuffix(file.Path, ".whl") || strings.HasSuffix(file.Path, ".tar.gz")) {
			f.addAnswered(file.String(), index)
			return true
		}
	}
	return false
}
