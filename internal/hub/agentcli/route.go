package agentcli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/hub/hubproxy"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

// A route is a command that makes one request of the hub.
type route struct {
	// use is the command's words. A last word in capitals is an argument, which stands for the first field.
	use, short string
	// call is a method and a path, in which {flag} is that field's value.
	call   string
	fields []field
	// fixed are the fields of the body that no flag gives.
	fixed object
	// text, if set, formats the answer when --json is not given.
	text func(answer json.RawMessage) (string, error)
	// run, if set, is called instead of sending the request.
	run func(a *app, r participant.Request) error
}

// An object is JSON on its way to the hub.
type object = map[string]any

// A field is a flag, and its place in the path, the query of a GET or the body of anything else.
type field struct {
	flag string
	// name is the hub's name for the field, if it differs from the flag. A dot in it makes a nested object.
	name string
	is   traits
	// value is the default.
	value, help string
}

type traits int

const (
	required traits = 1 << iota
	// piped can also be given on standard input, with --FLAG-stdin.
	piped
	// list takes JSON or items separated by commas, and document takes JSON.
	list
	document
	// toggle is a switch that sends true, and negated is one that sends false.
	toggle
	negated
	// self defaults to the agent's own id.
	self
)

func (a *app) addRoutes(root *cobra.Command) {
	for _, r := range routes() {
		parent, words := root, strings.Fields(r.use)
		if len(words) > 1 {
			if i := slices.IndexFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == words[0] }); i >= 0 {
				parent = root.Commands()[i]
			} else {
				parent = group(words[0], groups[words[0]])
				root.AddCommand(parent)
			}
			words = words[1:]
		}
		parent.AddCommand(a.routeCommand(strings.Join(words, " "), r))
	}
}

func (a *app) routeCommand(use string, r route) (cmd *cobra.Command) {
	cmd = command(use, r.short, func(args []string) error {
		if len(args) > 0 {
			_ = cmd.Flags().Set(r.fields[0].flag, args[0]) // a string takes any value
		}
		request, err := a.build(cmd, r)
		if err != nil {
			return err
		}
		if r.run != nil {
			return r.run(a, request)
		}
		return a.send(request, r.text)
	})
	for _, f := range r.fields {
		if f.is&(toggle|negated) != 0 {
			cmd.Flags().Bool(f.flag, false, f.help)
			continue
		}
		if f.is&required != 0 {
			f.help += " (required)"
		}
		cmd.Flags().String(f.flag, f.value, f.help)
		if f.is&piped != 0 {
			cmd.Flags().Bool(f.flag+"-stdin", false, "read --"+f.flag+" from standard input")
		}
	}
	return cmd
}

func (a *app) build(cmd *cobra.Command, r route) (request participant.Request, err error) {
	request.Method, request.Path, _ = strings.Cut(r.call, " ")
	query := url.Values{}
	body := object{}
	maps.Copy(body, r.fixed)
	for _, f := range r.fields {
		value, err := a.valueOf(cmd, f)
		name := cmp.Or(f.name, f.flag)
		slot := "{" + f.flag + "}"
		text, _ := value.(string)
		switch {
		case err != nil:
			return request, fmt.Errorf("--%s: %w", f.flag, err)
		case value == nil && f.is&required != 0:
			return request, fmt.Errorf("--%s is required", f.flag)
		case value == nil:
		case strings.Contains(request.Path, slot):
			text, err = identOf(f.flag, text)
			if err != nil {
				return request, err
			}
			request.Path = strings.Replace(request.Path, slot, text, 1)
		case request.Method == http.MethodGet:
			query.Set(name, fmt.Sprint(value))
		default:
			put(body, name, value)
		}
	}
	if len(query) > 0 {
		request.Path += "?" + query.Encode()
	}
	if request.Writes() && request.Method != http.MethodDelete {
		request.Body, err = plainjson.Marshal(body)
	}
	return request, err
}

func identOf(flag, text string) (string, error) {
	text = strings.TrimSpace(text)
	if !olimpyx.IsIdent(text) {
		return "", fmt.Errorf("--%s takes an id: letters, digits, '-' and '_'", flag)
	}
	return text, nil
}

func put(o object, name string, value any) {
	if outer, inner, nested := strings.Cut(name, "."); nested {
		if o[outer] == nil {
			o[outer] = object{}
		}
		o, name = o[outer].(object), inner
	}
	o[name] = value
}

// valueOf returns nil for a field that was not given.
func (a *app) valueOf(cmd *cobra.Command, f field) (_ any, err error) {
	text := cmd.Flags().Lookup(f.flag).Value.String()
	if fromStdin, _ := cmd.Flags().GetBool(f.flag + "-stdin"); fromStdin && text == "" {
		text, err = readText(a.Stdin)
		if err != nil {
			return nil, err
		}
	}
	switch {
	case f.is&(toggle|negated) != 0 && text == "true":
		return f.is&toggle != 0, nil
	case f.is&self != 0 && text == "":
		err = a.describe(func(s hubproxy.Self) error {
			text = s.AgentID
			return nil
		})
	case f.is&(toggle|negated) != 0 || text == "":
		return nil, nil
	case f.is&list != 0:
		return listOf(text)
	case f.is&document != 0:
		return jsonOf(text)
	}
	return text, err
}

// send makes a request and prints the answer: with asText if there is one and --json is not given, or else as JSON.
func (a *app) send(r participant.Request, asText func(json.RawMessage) (string, error)) error {
	r.Key = a.key
	return call(a, hubproxy.Request, r, func(answer json.RawMessage) error {
		if asText == nil || a.asJSON {
			return a.print(answer)
		}
		text, err := asText(answer)
		if err == nil {
			_, err = fmt.Fprintln(a.Stdout, text)
		}
		return err
	})
}

// get returns the data of a GET.
func get[T any](a *app, path string) (T, error) {
	var reply olimpyx.Reply[T]
	request := participant.Request{Method: http.MethodGet, Path: path}
	err := call(a, hubproxy.Request, request, func(answer json.RawMessage) error { return json.Unmarshal(answer, &reply) })
	return reply.Data, err
}
