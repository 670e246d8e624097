package hostrules

import (
	"encoding/json"
	"slices"
)

// namespaceFlags are all the CLONE_NEW flags that clone accepts.
const namespaceFlags = 0x7e020000

type seccompRules struct {
	DefaultAction string        `json:"defaultAction"`
	DefaultErrno  int           `json:"defaultErrnoRet"`
	Calls         []seccompRule `json:"syscalls"`
}

type seccompRule struct {
	Comment string       `json:"comment"`
	Action  string       `json:"action"`
	Names   []string     `json:"names"`
	Args    []seccompArg `json:"args,omitempty"`
}

type seccompArg struct {
	Index int    `json:"index"`
	Op    string `json:"op"`
	Value uint64 `json:"value"`
}

// LandlockProfile returns the seccomp profile for a container without the namespaces and mounts of level full.
// Unlike a runtime's default, it allows pidfd_getfd. clone3 fails with ENOSYS, so that programs fall back on clone.
func LandlockProfile() (string, error) {
	var rules seccompRules
	if err := json.Unmarshal([]byte(seccompProfile), &rules); err != nil {
		return "", err
	}
	rules.Calls = slices.DeleteFunc(rules.Calls, func(r seccompRule) bool { return slices.Contains(r.Names, "unshare") })
	rules.Calls = append(rules.Calls, seccompRule{
		Comment: "processes and threads, but no namespaces",
		Action:  "SCMP_ACT_ALLOW",
		Names:   []string{"clone"},
		Args:    []seccompArg{{Op: "SCMP_CMP_MASKED_EQ", Value: namespaceFlags}},
	})
	text, err := json.MarshalIndent(rules, "", "  ")
	return string(text) + "\n", err
}
