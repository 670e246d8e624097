package podspec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/base/hint"
)

// MaxTemplate bounds a template's size. It has to fit in a variable of the controller's.
const MaxTemplate = 32 << 10

// whyRefused explains the fields that people are likely to try in a template. For others it returns "".
func whyRefused(field string) string {
	return map[string]string{
		"restartPolicy":                 "a container that starts again could run beside its successor",
		"hostPID":                       belayIsInit,
		"shareProcessNamespace":         belayIsInit,
		"command":                       belayIsInit,
		"args":                          belayIsInit,
		"serviceAccountName":            "an agent's pod has no API token",
		"automountServiceAccountToken":  "an agent's pod has no API token",
		"projected":                     "an agent's pod has no API token",
		"securityContext":               "--level and --seccomp-profile choose it",
		"initContainers":                "they would run outside the sandbox and the lease",
		"lifecycle":                     "its hooks would run outside the sandbox",
		"hostPath":                      "it would show the node's files",
		"hostNetwork":                   "the NetworkPolicy would not apply",
		"envFrom":                       "keys go in the Secret " + SharedSecret,
		"secretKeyRef":                  "keys go in the Secret " + SharedSecret,
		"terminationGracePeriodSeconds": "belay needs that time to end the session",
	}[field]
}

const belayIsInit = "belay must be the pod's first process, so that its end is the agent's end"

// ParseTemplate reads a pod in YAML or JSON, of which only the fields of Template may be set. name is for errors.
func ParseTemplate(name string, data []byte) (Template, error) {
	t, err := decodeTemplate(data)
	if err == nil {
		err = t.check()
	}
	if err != nil {
		return Template{}, fmt.Errorf("cannot use %s: %w", name, err)
	}
	return t, nil
}

func decodeTemplate(data []byte) (Template, error) {
	text, err := yamlToJSON(data)
	if err != nil {
		return Template{}, err
	}
	var t Template
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&t); err != nil {
		return Template{}, explainField(err)
	}
	return t, nil
}

func yamlToJSON(data []byte) ([]byte, error) {
	tooLarge := fmt.Errorf("it is larger than %d KB", MaxTemplate>>10)
	if len(data) > MaxTemplate {
		return nil, tooLarge
	}
	var documents []any
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
	if len(documents) != 1 {
		return nil, fmt.Errorf("it has %d YAML documents, and must have one", len(documents))
	}
	text, err := json.Marshal(documents[0])
	switch {
	case err != nil:
		return nil, hint.With(errors.New("it has a key or a value that JSON cannot hold"), "put that one in quotes")
	case len(text) > MaxTemplate: // aliases can multiply it
		return nil, tooLarge
	}
	return text, nil
}

// explainField puts an error of encoding/json into a template's terms.
func explainField(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if wrong.Field == "" {
			return errors.New("it does not describe a pod")
		}
		return fmt.Errorf("%s cannot be this %s", wrong.Field, wrong.Value)
	}
	field, ok := strings.CutPrefix(err.Error(), "json: unknown field ")
	if !ok {
		return err
	}
	if why := whyRefused(strings.Trim(field, `"`)); why != "" {
		return fmt.Errorf("it may not set %s: %s", field, why)
	}
	return hint.With(fmt.Errorf("it may not set %.80s there", field),
		"docs/reference/kubernetes-install.md lists what a template may set")
}
