package hostrules

import (
	_ "embed"
	"fmt"
)

var (
	//go:embed apparmor.profile
	appArmorProfile string
	//go:embed seccomp.json
	seccompProfile string
)

// ProfileNames are the names that Profile accepts.
var ProfileNames = []string{"apparmor", "seccomp"}

// Profile returns belay's profile for AppArmor, or its seccomp profile for a container.
func Profile(name string) (string, error) {
	switch name {
	case "apparmor":
		return appArmorProfile, nil
	case "seccomp":
		return seccompProfile, nil
	}
	return "", fmt.Errorf("cannot print the profile %q: there are only apparmor and seccomp", name)
}
