package usertools

import (
	"cmp"
	"encoding/xml"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// An element is part of Maven's settings, without its attributes and comments.
type element struct {
	XMLName  xml.Name
	Text     string     `xml:",chardata"`
	Children []*element `xml:",any"`
}

func (e *element) child(name string) *element {
	i := slices.IndexFunc(e.Children, func(c *element) bool { return c.XMLName.Local == name })
	if i < 0 {
		return &element{}
	}
	return e.Children[i]
}

func (e *element) text(name string) string { return strings.TrimSpace(e.child(name).Text) }

// urlOf returns the URL of the mirror or repository with this id.
func (e *element) urlOf(id string) string {
	if e.text("id") == id && e.text("url") != "" {
		return e.text("url")
	}
	for _, c := range e.Children {
		if found := c.urlOf(id); found != "" {
			return found
		}
	}
	return ""
}

func readMaven(r *reader) {
	var root element
	if text, ok := r.open(r.home(".m2/settings.xml")); ok {
		decoder := xml.NewDecoder(strings.NewReader(text))
		decoder.CharsetReader = func(_ string, in io.Reader) (io.Reader, error) { return in, nil }
		if decoder.Decode(&root) != nil {
			r.leave("", "it has a syntax error", "")
			root = element{}
		}
	}
	repository := r.path(strings.Replace(r.expand(root.text("localRepository")), "${user.home}", "~", 1))
	r.addCache(spec.Cache{InHome: ".m2/repository"}, cmp.Or(repository, r.home(".m2/repository")))
	if len(root.Children) == 0 {
		return
	}
	r.ReplacesDefault = slices.ContainsFunc(root.child("mirrors").Children, func(mirror *element) bool {
		return slices.ContainsFunc(strings.Split(mirror.text("mirrorOf"), ","), func(id string) bool {
			return id == "*" || id == "external:*" || id == "central"
		})
	})
	servers := r.lendServers(&root)
	root.Children = slices.DeleteFunc(root.Children, func(e *element) bool {
		return e.XMLName.Local == "servers" || e.XMLName.Local == "proxies"
	})
	r.filterElement("", &root)
	root.Children = append(root.Children, servers)
	if text, err := xml.MarshalIndent(root, "", "  "); err == nil {
		r.carry(".m2/settings.xml", string(text)+"\n")
	}
}

// lendServers returns the logins that the agent has a credential for.
func (r *reader) lendServers(root *element) *element {
	named := func(name, text string, children ...*element) *element {
		return &element{XMLName: xml.Name{Local: name}, Text: text, Children: children}
	}
	servers := named("servers", "")
	for _, server := range root.child("servers").Children {
		id, password := server.text("id"), server.text("password")
		if password == "" || strings.HasPrefix(password, "{") {
			r.leave("the server "+id, "it has no plain password for belay to lend", "")
			continue
		}
		s := Secret{URL: site(r.expand(root.urlOf(id))), Value: password, Login: r.expand(server.text("username"))}
		if standIn, ok := r.lend("the server "+id, r.expanded(s)); ok {
			login := named("server", "", named("id", id), named("username", s.Login), named("password", standIn))
			servers.Children = append(servers.Children, login)
		}
	}
	return servers
}

func (r *reader) filterElement(parent string, e *element) (keep bool) {
	e.XMLName.Space = ""
	name := e.XMLName.Local
	if len(e.Children) == 0 {
		e.Text, keep = r.keyed(parent+"."+name, r.expand(strings.TrimSpace(e.Text)))
		return keep
	}
	e.Text = ""
	e.Children = slices.DeleteFunc(e.Children, func(c *element) bool { return !r.filterElement(name, c) })
	return true
}

func (u User) gradleHome() string {
	return cmp.Or(u.path(u.Env["GRADLE_USER_HOME"]), u.home(".gradle"))
}

func readGradle(r *reader) {
	text, _ := r.open(filepath.Join(r.gradleHome(), "gradle.properties"))
	text = strings.NewReplacer("\\\n", "", "\n!", "\n#", `\:`, ":").Replace("\n" + text)
	r.carry(".gradle/gradle.properties", r.lines(entries(text, "=:", false)))
	for _, name := range []string{"init.gradle", "init.gradle.kts", "init.d"} {
		if path := filepath.Join(r.gradleHome(), name); fspath.MayExist(path) {
			r.source = r.Short(path)
			r.leave("", "belay cannot take the secrets out of a script", "if it has none, add it to read under [sandbox]")
		}
	}
	r.addCache(spec.Cache{InHome: ".gradle/caches/modules-2"}, r.gradleHome(), "caches/modules-2")
	r.addCache(spec.Cache{InHome: ".gradle/wrapper/dists"}, r.gradleHome(), "wrapper/dists")
}
