package usertools

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

// Every secret in these files has "hunter" in it, or is this token.
const token = "Zk3hunterQ9x7Lm2Vb8Rt5Yw1"

var settingsCases = []struct {
	tool, path, text string
	env              map[string]string
	// keeps are parts of what the agent gets, with @ for each placeholder. secrets are the values that are lent.
	keeps, secrets, registries []string
}{
	{
		tool: "npm", path: ".npmrc",
		text: "\ufeffregistry = \"https://npm.example.org/\"\r\n; //old.example.org/:_authToken=hunter1\r\n" +
			"@acme:registry=https://git.example.org/api/npm/ # ours\r\n//git.example.org/api/npm/:_authToken=${NPM_TOKEN}\r\n" +
			"//npm.example.org/:username=me\r\n//npm.example.org/:_password=aHVudGVyMg==\r\n_auth=hunter3\r\n" +
			"hunter4\r\nhttps-proxy=http://me:hunter5@proxy.example.org\r\nprefix=~/.npm-global\r\nsave-exact=true\r\n" +
			"key=\"-----BEGIN hunter\"\r\nmirror=https://cdn.example.org/" + token + "/\r\n" + token + "=\r\n",
		env: map[string]string{"NPM_TOKEN": "hunter6", "npm_config__authToken": "hunter7", "npm_config_loglevel": "warn"},
		keeps: []string{
			"registry=https://npm.example.org/\n", "@acme:registry=https://git.example.org/api/npm/\n", "save-exact=true",
			"//git.example.org/api/npm/:_authToken=@", "//npm.example.org/:_auth=@", "npm_config_loglevel=warn",
		},
		secrets:    []string{"hunter6", "bWU6aHVudGVyMg=="},
		registries: []string{"https://npm.example.org/", "https://git.example.org/api/npm/"},
	},
	{
		tool: "pip", path: ".config/pip/pip.conf",
		text: "[global]\n  index-url: https://me%40example.org:hunter%2F@1@py.example.org/simple\n  extra-index-url =\n" +
			"    https://hunter2@a.example.org/\n    https://b.example.org/\n  timeout = 60\n" +
			"[install]\nfind-links = https://me:hunter/3@c.example.org/\nproxy = me:hunter4@proxy.example.org:80\n" +
			"trusted-host = me:hunter5@d.example.org\n",
		env: map[string]string{"PIP_FIND_LINKS": "https://d.example.org/?sig=hunter6"},
		keeps: []string{
			"[global]\nindex-url=https://me%40example.org:@@py.example.org/simple\n",
			"extra-index-url=https://@:@a.example.org/ https://b.example.org/\ntimeout=60\n",
		},
		secrets:    []string{"hunter/@1", "hunter2"},
		registries: []string{"https://py.example.org/simple", "https://a.example.org/", "https://b.example.org/"},
	},
	{
		tool: "go", path: ".config/go/env",
		text: "GOPROXY=https://me:hunter1@go.example.org,https://b.example.org|direct\nGOPRIVATE=git.example.org/*\n" +
			"GOAUTH=sh -c 'echo hunter2'\nGOMODCACHE=/elsewhere\nGOFLAGS=-mod=mod\n",
		keeps: []string{
			"GOPROXY=https://me:@@go.example.org,https://b.example.org|direct\nGOPRIVATE=git.example.org/*\nGOFLAGS=-mod=mod\n",
		},
		secrets: []string{"hunter1"}, registries: []string{"https://go.example.org", "https://b.example.org"},
	},
	{
		tool: "cargo", path: ".cargo/config.toml",
		text: "registry.token = 'hunter1'\n[registries.my-own]\nindex = 'sparse+https://rs.example.org/'\ntoken = 'hunter2'\n" +
			"[env]\nAPI_KEY = { value = 'hunter3', force = true }\nDB = 'postgres://me:hunter4@db.example.org/'\n" +
			"[build]\njobs = 4\n[alias]\nship = ['publish', '--token', 'hunter5']\nb = 'build'\nup = 'publish --token hunter6'\n",
		keeps:   []string{"jobs = 4", "b = 'build'", "[registries.my-own]\ntoken = '@'"},
		secrets: []string{"hunter2"}, registries: []string{"sparse+https://rs.example.org/"},
	},
	{
		tool: "uv", path: ".config/uv/uv.toml",
		text:  "[[index]]\nname = 'own'\nurl = 'https://me:hunter1@py.example.org/simple'\ndefault = true\n",
		env:   map[string]string{"UV_PUBLISH_TOKEN": "hunter2", "UV_INDEX_OWN_PASSWORD": "hunter3"},
		keeps: []string{"url = 'https://me:@@py.example.org/simple'", "default = true"},

		secrets: []string{"hunter1"}, registries: []string{"https://py.example.org/simple"},
	},
	{
		tool: "yarn", path: ".yarnrc.yml",
		text: "npmRegistryServer: https://npm.example.org\nnpmAuthToken: hunter1\nnpmScopes:\n  acme: {npmAuthIdent: 'me:hunter2'}\n" +
			"npmRegistries:\n  //git.example.org/npm:\n    npmAlwaysAuth: true\n    npmAuthToken: hunter3\n",
		keeps:   []string{`"npmAuthToken": "@"`, `"npmAlwaysAuth": true`},
		secrets: []string{"hunter1", "hunter3"}, registries: []string{"https://npm.example.org"},
	},
	{
		tool: "maven", path: ".m2/settings.xml",
		text: `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="x"><!-- hunter1 --><servers>
			<server><id>own</id><username>me</username><password>hunter2</password></server>
			<server><id>deploy</id><password>hunter3</password></server></servers>
			<proxies><proxy><password>hunter4</password></proxy></proxies>
			<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>https://mvn.example.org/all</url></mirror></mirrors>
			<profiles><profile><properties><gpg.passphrase>hunter5</gpg.passphrase></properties></profile></profiles></settings>`,
		keeps:   []string{"<url>https://mvn.example.org/all</url>", "<password>@</password>"},
		secrets: []string{"hunter2"}, registries: []string{"https://mvn.example.org/all"},
	},
	{
		tool: "gradle", path: ".gradle/gradle.properties",
		text: "org.gradle.parallel=true\nnexusPassword=hunter1\\\n  hunter2=x\nsigning.key=hunter3\n! old=hunter4\n" +
			"org.gradle.jvmargs=-Xmx2g -Dhttp.proxyPassword=hunter5\nSTORE_PW=hunter6\ngithubPat=hunter7\nmine=hunter8\n",
		keeps: []string{"org.gradle.parallel=true"},
	},
	{
		tool: Netrc, path: ".netrc",
		text: "# machine old.example.org password hunter1\nmachine a.example.org\n  login me\n  password \"hunter 2\"\n" +
			"macdef init\nmachine hunter3 password hunter3\n\nmachine b.example.org login hunter4\ndefault login me password hunter5",
		keeps:   []string{"machine a.example.org login me password @\nmachine b.example.org login @ password"},
		secrets: []string{"hunter 2", "hunter4"},
	},
}

func userWith(t testing.TB, path, text string) User {
	u := User{Home: t.TempDir()}
	if err := os.MkdirAll(filepath.Dir(u.home(path)), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(u.home(path), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return u
}

// shown is all of a finding that may reach an agent, a screen or a policy.
func shown(found Found) string {
	text := fmt.Sprint(found.LeftOut, found.Registries, found.Sources, found.Settings.Files)
	for name, value := range found.Settings.Env {
		text += name + "=" + value + "\n"
	}
	for _, s := range found.Secrets {
		text += fmt.Sprint(s.Name, s.URL)
	}
	return text
}

func TestSettingsLoseTheirSecretsAndKeepTheRest(t *testing.T) {
	for _, c := range settingsCases {
		u := userWith(t, c.path, c.text)
		u.Env = c.env
		without := u.Read(c.tool)
		u.Credentials = map[string]policies.Credential{}
		var values []string
		for _, s := range without.Secrets {
			values = append(values, s.Value)
			u.Credentials[s.Name] = policies.Credential{Variable: "V"}
		}
		if !slices.Equal(values, c.secrets) || !slices.Equal(without.Registries, c.registries) {
			t.Errorf("%s: secrets %q, registries %q", c.tool, values, without.Registries)
		}
		if text := shown(without); strings.Contains(text, "hunter") || strings.Contains(text, spec.Reference("V")) {
			t.Errorf("%s, with no credentials: %s", c.tool, text)
		}
		text := strings.ReplaceAll(shown(u.Read(c.tool)), spec.Reference("V"), "@")
		for _, part := range c.keeps {
			if !strings.Contains(text, part) || strings.Contains(text, "hunter") {
				t.Errorf("%s: want %q and no secret in %s", c.tool, part, text)
			}
		}
	}
}

func TestABrokenFileIsLeftOutWithoutBeingQuoted(t *testing.T) {
	for _, text := range []string{"token = hunter", "t\x00o\x00", strings.Repeat("a = 1\n", 200_000)} {
		found := userWith(t, ".cargo/config.toml", text).Read("cargo")
		if len(found.LeftOut) != 1 || len(found.Settings.Files) > 0 || strings.Contains(shown(found), "hunter") {
			t.Errorf("%.20q: %.200s", text, shown(found))
		}
	}
}

func TestEveryToolIsKnownToThePolicy(t *testing.T) {
	names, _ := json.Marshal(Names())
	if _, err := policies.Parse("p", fmt.Appendf(nil, "sandbox.tools = %s", names)); err != nil {
		t.Error(err)
	}
}

// FuzzSettings checks that a secret which is recognised stays out of what the agent gets.
func FuzzSettings(f *testing.F) {
	for i, c := range settingsCases {
		f.Add(uint(i), c.text)
	}
	f.Fuzz(func(t *testing.T, i uint, text string) {
		c := settingsCases[i%uint(len(settingsCases))]
		found := userWith(t, c.path, text).Read(c.tool)
		for _, s := range found.Secrets {
			if len(s.Value) > 6 && strings.Count(text, s.Value) == 1 && strings.Contains(fmt.Sprint(found.Settings), s.Value) {
				t.Errorf("%q is in %q", s.Value, found.Settings)
			}
		}
	})
}
