package spec

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/redact"
)

// ToolSettings are variables that tune common tools and hold no secret, unless in a URL. An agent gets them, with
// any user and password taken out.
var ToolSettings = strings.Fields(`
	CI DO_NOT_TRACK SOURCE_DATE_EPOCH LC_COLLATE LC_MONETARY LC_NUMERIC LC_TIME
	CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_GENERATOR CMAKE_BUILD_TYPE CMAKE_BUILD_PARALLEL_LEVEL
	GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE GOVCS GOFLAGS GOTOOLCHAIN GOEXPERIMENT GO111MODULE
	GOOS GOARCH GOAMD64 CGO_ENABLED CGO_CFLAGS CGO_LDFLAGS
	RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUSTUP_TOOLCHAIN CARGO_BUILD_JOBS CARGO_INCREMENTAL CARGO_TERM_COLOR
	CARGO_NET_GIT_FETCH_WITH_CLI CARGO_NET_OFFLINE
	NODE_ENV NODE_USE_SYSTEM_CA NPM_CONFIG_REGISTRY npm_config_registry YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY
	PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_DISABLE_PIP_VERSION_CHECK PIP_REQUIRE_VIRTUALENV
	UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_NATIVE_TLS UV_PYTHON_PREFERENCE
	PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTHONUTF8 PYTHONIOENCODING PYTHONHASHSEED
	PYENV_VERSION RBENV_VERSION NODENV_VERSION GOENV_VERSION CONDA_DEFAULT_ENV MISE_CEILING_PATHS
	DOTNET_CLI_TELEMETRY_OPTOUT DOTNET_NOLOGO
`)

// ToolHomes are variables that name an installation. An agent gets both the variable and the installation.
var ToolHomes = strings.Fields(`
	JAVA_HOME GRAALVM_HOME GOROOT MAVEN_HOME M2_HOME GRADLE_HOME VIRTUAL_ENV CONDA_PREFIX DOTNET_ROOT CUDA_HOME
`)

// SearchPaths are variables that list folders of libraries. An agent gets the variables, but of the
// folders only those of LD_LIBRARY_PATH.
var SearchPaths = strings.Fields(`
	LD_LIBRARY_PATH LIBRARY_PATH CPATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH PYTHONPATH NODE_PATH PERL5LIB GEM_PATH
	LOCALE_ARCHIVE
`)

// ShellSettings returns the names of all the variables that an agent may get from the operator's shell unasked,
// beside the OrdinaryVariables and those of its harness.
func ShellSettings() []string {
	names := slices.Concat(ToolSettings, ToolHomes, SearchPaths, AuthorityVariables)
	for _, m := range VersionManagers {
		names = append(names, m.Variable)
	}
	return names
}

// SeemsSecret reports whether the value of one of the ShellSettings seems to hold a secret.
// It spares paths and short values the scan, which is slow to set up.
func SeemsSecret(value string) bool {
	const shortest = 12
	return len(value) >= shortest && value[0] != '/' && redact.Text(value) != value
}

// A VersionManager keeps toolchains, and no credentials, in one folder.
type VersionManager struct {
	// Folder is where that usually is, from the home. Variable, if there is one, finds it from another home.
	Folder, Variable string
	// Program, if set, is a command that uses the folder even if no part of that is on PATH.
	Program string
}

// VersionManagers are those that belay knows.
var VersionManagers = []VersionManager{
	{".asdf", "ASDF_DATA_DIR", "asdf"},
	{".elan", "ELAN_HOME", "elan"},
	{".fnm", "", ""},
	{".ghcup", "", ""},
	{".goenv", "GOENV_ROOT", "goenv"},
	{".jenv", "JENV_ROOT", "jenv"},
	{".linuxbrew", "", ""},
	{".local/share/fnm", "FNM_DIR", "fnm"},
	{".local/share/mise", "MISE_DATA_DIR", "mise"},
	{".local/share/uv/python", "UV_PYTHON_INSTALL_DIR", "uv"},
	{".nodenv", "NODENV_ROOT", "nodenv"},
	{".nvm/versions", "", ""},
	{".pixi/envs", "", "pixi"},
	{".pyenv", "PYENV_ROOT", "pyenv"},
	{".rbenv", "RBENV_ROOT", "rbenv"},
	{".rustup", "RUSTUP_HOME", "rustup"},
	{".sdkman/candidates", "", ""},
	{".volta", "VOLTA_HOME", "volta"},
}

// HasPrograms reports whether the view shows a folder, or some of the programs in it.
func (v View) HasPrograms(dir string) bool {
	isIn := func(path string) bool { return filepath.Dir(path) == dir }
	programs := slices.AppendSeq(slices.Clone(v.Optional), maps.Keys(v.Links))
	return v.Exposes(dir) || slices.ContainsFunc(programs, isIn)
}
