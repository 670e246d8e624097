package usertools

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// Netrc is the name for ~/.netrc, which go, pip, uv, curl and git all read.
const Netrc = "netrc"

func (u User) netrc() string { return cmp.Or(u.path(u.Env["NETRC"]), u.home(".netrc")) }

var (
	netrcWord = lazy.Regexp(`"(?:[^"\\\n]|\\.)*"|\S+`)
	// netrcOther matches a comment, and a macro up to its blank line.
	netrcOther = lazy.Regexp(`(?m)^[ \t]*#.*$|^[ \t]*macdef\s.*(?:\n.+)*`)
	plainHost  = lazy.Regexp(`^[\w.:-]+$`)
)

// readNetrc gives the agent only the machines that it has a credential for.
func readNetrc(r *reader) {
	text, _ := r.open(r.netrc())
	words := netrcWord().FindAllString(netrcOther().ReplaceAllString(text, ""), -1)
	machines := []map[string]string{{}}
	for i := 0; i < len(words); i++ {
		key := words[i]
		if key == "machine" || key == "default" {
			machines = append(machines, map[string]string{})
		}
		if (key == "machine" || key == "login" || key == "password" || key == "account") && i+1 < len(words) {
			i++
			machines[len(machines)-1][key] = unquote(words[i])
		}
	}
	var carried strings.Builder
	for _, m := range machines {
		host, login, password := m["machine"], m["login"], m["password"]
		if !plainHost().MatchString(host) {
			continue
		}
		s := Secret{URL: &url.URL{Host: host}, Login: login, Value: password}
		inLogin := password == "" || password == "x-oauth-basic"
		if inLogin {
			s.Login, s.Value = "", login
		}
		standIn, ok := r.lend(host, s)
		if ok && inLogin {
			fmt.Fprintf(&carried, "machine %s login %s password x-oauth-basic\n", host, standIn)
		} else if ok {
			fmt.Fprintf(&carried, "machine %s login %s password %s\n", host, cmp.Or(login, "token"), standIn)
		}
	}
	r.carry(".netrc", carried.String())
}
