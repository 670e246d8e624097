package herdr

import (
	"bytes"
	"fmt"
	"os"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

const schemaVariable = "BELAY_HERDR_SCHEMA"

// schemas holds herdr's schema for each kind of line, or nothing if none is given.
var schemas = sync.OnceValues(func() (map[string]*jsonschema.Schema, error) {
	path := os.Getenv(schemaVariable)
	if path == "" {
		return nil, nil
	}
	all := map[string]*jsonschema.Schema{}
	compiler := jsonschema.NewCompiler()
	for _, kind := range []string{"request", "success_response", "error_response", "event"} {
		schema, err := compiler.Compile(path + "#/schemas/" + kind)
		if err != nil {
			return nil, fmt.Errorf("cannot load %s: %w", schemaVariable, err)
		}
		all[kind] = schema
	}
	return all, nil
})

func validate(kind string, line []byte) error {
	all, err := schemas()
	if all == nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(line))
	if err != nil {
		return err
	}
	return all[kind].Validate(value)
}
