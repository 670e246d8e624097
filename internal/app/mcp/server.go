package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/policies"
)

// A toolDef is a tool, and the function that adds it to a server.
type toolDef struct {
	*sdk.Tool
	add func(*sdk.Server)
}

// define makes a tool whose input schema is derived from In.
// A string result is returned as it is, and any other result as JSON.
func define[In, Out any](name, description string, do func(context.Context, In) (Out, error)) toolDef {
	schema, err := jsonschema.For[In](nil)
	if err != nil {
		panic(err) // In is one of this package's types
	}
	plainArrays(schema)
	t := toolDef{Tool: &sdk.Tool{Name: name, Description: description, InputSchema: schema}}
	t.add = func(s *sdk.Server) {
		sdk.AddTool(s, t.Tool, func(ctx context.Context, _ *sdk.CallToolRequest, in In) (*sdk.CallToolResult, any, error) {
			return answer(do(ctx, in)), nil, nil
		})
	}
	return t
}

// plainArrays gives each property one type, because some models' APIs reject a list of types.
func plainArrays(s *jsonschema.Schema) {
	for _, p := range s.Properties {
		if len(p.Types) > 0 {
			p.Type = p.Types[len(p.Types)-1]
			p.Types = nil
		}
	}
}

// readOnly lets a client run the tool without asking its user.
func (t toolDef) readOnly() toolDef {
	t.Annotations = &sdk.ToolAnnotations{ReadOnlyHint: true}
	return t
}

// oneOf restricts a property, or the items of a list, to some values.
func (t toolDef) oneOf(property string, values ...string) toolDef {
	p := t.InputSchema.(*jsonschema.Schema).Properties[property]
	if p.Items != nil {
		p = p.Items
	}
	for _, value := range values {
		p.Enum = append(p.Enum, value)
	}
	return t
}

// answer builds the result of a call. An error becomes text with its hint, so that the model can correct itself.
func answer(result any, err error) *sdk.CallToolResult {
	text, plain := result.(string)
	if !plain && err == nil {
		var data []byte
		data, err = plainjson.Marshal(result)
		text = string(scrub.JSON(data))
	}
	if err != nil {
		text = err.Error()
		if hint.Of(err) != "" {
			text += "\nhint: " + strings.TrimSuffix(hint.Of(err), harness.RawAdvice)
		}
	}
	return &sdk.CallToolResult{IsError: err != nil, Content: []sdk.Content{&sdk.TextContent{Text: scrub.Text(text)}}}
}

// duration reads an argument such as "90s", which may be empty.
func duration(name, text string, otherwise, most time.Duration) (time.Duration, error) {
	d := policies.Duration{Duration: otherwise}
	if text != "" {
		if err := d.UnmarshalText([]byte(text)); err != nil {
			return 0, fmt.Errorf("%s: %w", name, err)
		}
	}
	if d.Duration > most {
		return 0, fmt.Errorf("%s may be at most %s", name, policies.Duration{Duration: most})
	}
	return d.Duration, nil
}

// A server has fixed tools, and a fleet's tools, which can change while it runs.
type server struct {
	*sdk.Server
	fleet fleet

	mu sync.Mutex
	// listed holds the JSON of each of the fleet's tools, by name.
	listed map[string]string
}

func newServer(instructions string, f fleet, fixed ...toolDef) *server {
	s := &server{fleet: f,
		Server: sdk.NewServer(&sdk.Implementation{Name: "belay", Version: control.Build()}, &sdk.ServerOptions{
			Instructions: instructions, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}},
		})}
	isFixed := map[string]bool{}
	for _, o := range fixed {
		isFixed[o.Name] = true
		o.add(s.Server)
	}
	s.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, r sdk.Request) (sdk.Result, error) {
			call, isCall := r.(*sdk.CallToolRequest)
			callsFleetTool := isCall && call.Params != nil && !isFixed[call.Params.Name]
			if method == "tools/list" || callsFleetTool {
				s.refresh(ctx)
			}
			return next(ctx, method, r)
		}
	})
	return s
}

// refresh updates only the tools that have changed, because each update makes the client list all tools again.
func (s *server) refresh(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tools, err := fleetTools(ctx, s.fleet)
	if err != nil && ctx.Err() == nil {
		slog.Warn("cannot list all tools", "err", err)
	}
	if err != nil && s.listed != nil {
		return
	}
	now := map[string]string{}
	for _, o := range tools {
		text, _ := plainjson.Marshal(o.Tool)
		now[o.Name] = string(text)
		if now[o.Name] != s.listed[o.Name] {
			o.add(s.Server)
		}
	}
	for name := range s.listed {
		if now[name] == "" {
			s.RemoveTools(name)
		}
	}
	s.listed = now
}

// serve returns when the client closes standard input.
func (s *server) serve(ctx context.Context) error {
	if err := s.Run(ctx, &sdk.StdioTransport{}); err != nil && !errors.Is(err, sdk.ErrConnectionClosed) {
		return fmt.Errorf("the MCP session ended: %w", err)
	}
	return nil
}
