package podspec

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
)

var testConfig = Config{Namespace: "agents", Image: "belay:1", Level: LevelLandlock, Lease: DefaultLease}

const goodTemplate = `apiVersion: v1
kind: Pod
metadata:
  labels: {team: shop}
  annotations: {note: "costs $(HOME) and $$5"}
spec:
  nodeSelector: {pool: agents}
  tolerations:
    - {key: spot, operator: Exists}
  volumes:
    - {name: cache, persistentVolumeClaim: {claimName: cache, readOnly: true}}
  containers:
    - name: agent
      image: toolchain:2
      env: [{name: HTTPS_PROXY, value: "http://proxy:3128"}]
      resources: {limits: {cpu: 2}}
      volumeMounts: [{name: cache, mountPath: /mnt/cache}]
`

func TestATemplateAddsToThePod(t *testing.T) {
	pod, err := Agent(testConfig, Run{Name: "a-1", Agent: "a", KeysSecret: "a-keys", Template: []byte(goodTemplate)})
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(pod)
	for _, want := range []string{
		`"team":"shop"`, `"belay/role":"agent"`, `"pool":"agents"`, `"key":"spot"`, `"image":"toolchain:2"`,
		`"mountPath":"/mnt/cache"`, `"limits":{"cpu":"2"}`, `"name":"HTTPS_PROXY"`, `"secretName":"a-keys"`,
		`"restartPolicy":"Never"`, `"automountServiceAccountToken":false`, `"command":["belay","__pod"]`,
	} {
		if !strings.Contains(string(text), want) {
			t.Errorf("the pod lacks %s:\n%s", want, text)
		}
	}
}

func TestATemplateIsTheSameHoweverItWasSaved(t *testing.T) {
	want, err := ParseTemplate("t", []byte(goodTemplate))
	if err != nil {
		t.Fatal(err)
	}
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + goodTemplate)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	asJSON, _ := json.MarshalIndent(want, "", "\t")
	for name, text := range map[string]string{
		"BOM": "\ufeff" + goodTemplate, "CRLF": strings.ReplaceAll(goodTemplate, "\n", "\r\n"), "UTF-16": string(wide),
		"no newline": strings.TrimSpace(goodTemplate), "markers": "---\n" + goodTemplate + "---\n", "JSON": string(asJSON),
	} {
		if got, err := ParseTemplate("t", []byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", name, got, err)
		}
	}
}

func TestATemplateCannotUndoAGuarantee(t *testing.T) {
	container := func(fields string) string {
		return "spec: {volumes: [{name: v, emptyDir: {}}], containers: [{" + fields + "}]}"
	}
	for text, want := range map[string]string{
		"spec: {restartPolicy: Always}":                                        "beside its successor",
		"spec: {shareProcessNamespace: true}":                                  "first process",
		"spec: {automountServiceAccountToken: true}":                           "no API token",
		"spec: {volumes: [{name: v, projected: {}}]}":                          "no API token",
		"spec: {volumes: [{name: v, hostPath: {path: /}}]}":                    "node's files",
		"spec: {volumes: [{name: v, secret: {secretName: s}}]}":                "is a Secret",
		"spec: {volumes: [{name: keys, emptyDir: {}}]}":                        "as belay has",
		"spec: {containers: [{name: a}, {name: b}]}":                           "more than one container",
		"spec: {nodeSelecter: {a: b}}":                                         `"nodeSelecter"`,
		"spec: {nodeSelector: {gpu: true}}":                                    "nodeSelector cannot be this bool",
		"metadata: {labels: {belay/role: controller}}":                         "belay's own",
		"kind: Deployment":                                                     "must be Pod",
		container("command: [sh]"):                                             "first process",
		container("securityContext: {privileged: true}"):                       "--level",
		container("env: [{name: ANTHROPIC_API_KEY, value: swordfish}]"):        "may set only",
		container("env: [{name: https_proxy, value: 'http://u:swordfish@p'}]"): "password",
		container("volumeMounts: [{name: keys, mountPath: /mnt/k}]"):           "not one of its volumes",
		container("volumeMounts: [{name: v, mountPath: /mnt/../usr/local}]"):   "relies on /usr/local/bin",
		container("volumeMounts: [{name: v, mountPath: /run/belay/keys}]"):     "relies on /run",
		container("resources: {limits: {memory: 512m}}"):                       `"512m" as a size`,
		"":                                 "0 YAML documents",
		"kind: Pod\n---\nkind: Pod":        "2 YAML documents",
		"just words":                       "does not describe a pod",
		"spec:\n\tnodeName: a":             "line 2",
		strings.Repeat("#", MaxTemplate+1): "larger than",
	} {
		_, err := ParseTemplate("t.yaml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "swordfish") {
			t.Errorf("%.80s: %v", text, err)
		}
	}
}

func TestResources(t *testing.T) {
	type amounts = map[string]kubeapi.Quantity
	for name, c := range map[string]struct {
		template       kubeapi.Resources
		policy         int64
		request, limit kubeapi.Quantity
	}{
		"nothing":            {request: "512Mi"},
		"a policy":           {policy: 1 << 30, request: "1216Mi", limit: "1216Mi"},
		"a smaller request":  {kubeapi.Resources{Requests: amounts{"memory": "256Mi"}}, 1 << 30, "256Mi", "1216Mi"},
		"a larger request":   {kubeapi.Resources{Requests: amounts{"memory": "4Gi"}}, 1 << 30, "1216Mi", "1216Mi"},
		"a lower limit":      {kubeapi.Resources{Limits: amounts{"memory": "1G"}}, 1 << 30, "1G", "1G"},
		"a higher limit":     {kubeapi.Resources{Limits: amounts{"memory": "8Gi"}}, 1 << 30, "1216Mi", "1216Mi"},
		"only a small limit": {kubeapi.Resources{Limits: amounts{"memory": "100Mi"}}, 0, "100Mi", "100Mi"},
	} {
		r, err := resources(c.template, c.policy)
		if err != nil || r.Requests["memory"] != c.request || r.Limits["memory"] != c.limit || r.Requests["cpu"] != "100m" {
			t.Errorf("%s: %+v, %v", name, r, err)
		}
	}
}

func TestTheControllerReadsBackItsConfig(t *testing.T) {
	want := testConfig
	want.Template, _ = ParseTemplate("t", []byte(goodTemplate))
	text, err := want.encode()
	if err != nil || strings.Contains(text, "$") {
		t.Fatalf("the kubelet would expand %s (%v)", text, err)
	}
	if got, err := ParseConfig(text); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("%+v, %v", got, err)
	}
	if _, err := ParseConfig(`{"newer":1,` + text[1:]); err == nil {
		t.Error("a setting that this belay does not know was ignored")
	}
}

// The statuses here are those that the test cluster cannot produce quickly. Its tests cover the others.
func TestTrouble(t *testing.T) {
	const own = `"containerStatuses":[{"name":"belay",`
	for status, want := range map[string]struct {
		kind, why string
		ended     bool
	}{
		`"phase":"Running",` + own + `"ready":true,"state":{"running":{}}}]`:                                                                      {},
		`"phase":"Succeeded",` + own + `"state":{"terminated":{"reason":"Completed","finishedAt":"2026-01-01T00:00:00Z"}}}]`:                      {ended: true},
		`"phase":"Failed","reason":"Evicted","message":"The node was low on \u001b[2Jmemory."`:                                                    {Evicted, "low on", false},
		`"phase":"Failed","reason":"OutOfcpu","message":"Node didn't have enough resource"`:                                                       {CannotStart, "enough resource", false},
		`"phase":"Failed",` + own + `"state":{"terminated":{"exitCode":137,"reason":"ContainerStatusUnknown"}}}]`:                                 {NodeLost, "lost its container", false},
		`"phase":"Failed","conditions":[{"type":"DisruptionTarget","status":"True","reason":"DeletionByPodGC"}]`:                                  {NodeLost, "is gone", false},
		`"phase":"Running","conditions":[{"type":"Ready","status":"False"},{"type":"ContainersReady","status":"True"}],` + own + `"ready":true}]`: {NodeLost, "does not answer", false},
	} {
		var pod kubeapi.Pod
		if err := json.Unmarshal([]byte(`{"spec":{"nodeName":"n"},"status":{`+status+`}}`), &pod); err != nil {
			t.Fatal(err)
		}
		kind, why := Trouble(pod)
		_, ended := Ended(pod)
		if kind != want.kind || !strings.Contains(why, want.why) || strings.Contains(why, "\x1b") || ended != want.ended {
			t.Errorf("%s: %q, %q, ended %v", status, kind, why, ended)
		}
	}
}
