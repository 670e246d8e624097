package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// underProfile loads a container's seccomp profile with libseccomp, as runc does, and runs a command.
const underProfile = `
import ctypes as c, json, os, sys
lib, profile = c.CDLL("libseccomp.so.2"), json.load(open(sys.argv[1]))
ALLOW, ERRNO, EQ = 0x7fff0000, 0x50000, 4
class Test(c.Structure):
    _fields_ = [("index", c.c_uint), ("op", c.c_int), ("value", c.c_uint64), ("unused", c.c_uint64)]
lib.seccomp_init.restype = c.c_void_p
rules = c.c_void_p(lib.seccomp_init(ERRNO | profile["defaultErrnoRet"]))
for group in profile["syscalls"]:
    tests = [Test(a["index"], {"SCMP_CMP_EQ": EQ}[a["op"]], a["value"]) for a in group.get("args", [])]
    for name in group["names"]:
        number = lib.seccomp_syscall_resolve_name(name.encode())
        if number >= 0:
            assert lib.seccomp_rule_add_array(rules, ALLOW, number, len(tests), (Test * len(tests))(*tests)) == 0
assert lib.seccomp_load(rules) == 0
libc = c.CDLL(None, use_errno=True)
assert libc.syscall(lib.seccomp_syscall_resolve_name(b"getcwd"), c.create_string_buffer(4096), 4096) > 0
libc.syscall(lib.seccomp_syscall_resolve_name(b"keyctl"), -1)
assert c.get_errno() == profile["defaultErrnoRet"], "the profile allows keyctl"
os.execv(sys.argv[2], sys.argv[2:])
`

func TestTheSeccompProfileAllowsLevelFull(t *testing.T) {
	t.Parallel()
	python := testenv.Program(t, "/usr/bin/python3")
	w := newWorld(t)
	profile := w.write("seccomp.json", w.start(w.program(binary("belay"), "doctor", "--print", "seccomp"))().stdout)
	w.write("project/many.py", multiprocessing)
	r := w.start(w.program(python, "-c", underProfile, profile, binary("belay"), "run", "--name", "a", "--", python, "many.py"))()
	w.fails(r, 0)
	if box := w.status("a").Sandbox; box.Level.String() != "full" || len(box.Missing) > 0 {
		t.Errorf("level %s, missing %s", box.Level, strings.Join(box.Missing, "; "))
	}
}
