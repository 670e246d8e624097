package agentcli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/hub/hubproxy"
)

// maxInput leaves room for white space around a body at the hub's limit.
const maxInput = 4 * hubproxy.MaxBody

// readText reads text as editors save it.
func readText(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxInput+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxInput:
		return "", fmt.Errorf("the input is over the limit of %d bytes for a request", hubproxy.MaxBody)
	case !utf8.Valid(data):
		return "", errors.New("the input is not UTF-8 text")
	}
	return strings.TrimSpace(strings.ReplaceAll(string(bytes.TrimPrefix(data, []byte("\ufeff"))), "\r\n", "\n")), nil
}

// jsonOf reads a value that is JSON, or "@" followed by the name of a JSON file.
// Its errors do not quote the value, which may hold a secret.
func jsonOf(value string) (json.RawMessage, error) {
	if name, ok := strings.CutPrefix(value, "@"); ok {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		value, err = readText(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	var data json.RawMessage
	err := json.Unmarshal([]byte(value), &data)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("the value is not JSON, from byte %d on", syntax.Offset)
	}
	return data, nil
}

// listOf reads a list that is JSON, or separated by commas. One object is a list of one.
func listOf(value string) (any, error) {
	if strings.IndexAny(value, "@[{") == 0 {
		data, err := jsonOf(value)
		if err == nil && data[0] != '[' {
			return []json.RawMessage{data}, nil
		}
		return data, err
	}
	list := []string{}
	for item := range strings.SplitSeq(value, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			list = append(list, item)
		}
	}
	return list, nil
}
