package release

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestJSON(t *testing.T) {
	t.Parallel()
	for name, scenario := range map[string]func(*reporter){"agents": reportOnAgents, "services": reportOnServices} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			observe := func(t *testing.T, v *version) facts {
				r := &reporter{machine: newMachine(t, v.belay(t)), found: facts{}, ids: map[string]string{}}
				scenario(r)
				return r.found
			}
			checkKept(t, golden(t, "json-"+name, observe), observe(t, today(t)))
		})
	}
}

// A reporter runs commands with --json, and keeps their exit codes and the shapes of what they print.
type reporter struct {
	*machine
	found facts
	// stage tells apart the uses of one command line.
	stage string
	// ids has what stands for a word such as $task in a command line.
	ids map[string]string
}

func (r *reporter) report(lines ...string) (last string) {
	r.t.Helper()
	for _, line := range lines {
		words := strings.Fields(line)
		for i, word := range words {
			if id, ok := r.ids[word]; ok {
				words[i] = id
			}
		}
		got := r.try(words...)
		subject := r.stage + " | " + strings.Replace(line, " --json", "", 1)
		r.found.add(subject, fmt.Sprint("exit ", got.code))
		r.found.addJSON(r.t, subject, got.stdout)
		if got.stdout == "" {
			r.t.Errorf("belay %s printed nothing, and exited with %d: %s", line, got.code, got.stderr)
		}
		last = got.stdout
	}
	return last
}

// keepID reports a line, and keeps the first id with this prefix that it prints, under a name.
func (r *reporter) keepID(name, prefix, line string) {
	r.t.Helper()
	text := r.report(line)
	id := regexp.MustCompile(`"(` + prefix + `_[\w-]{8,})"`).FindStringSubmatch(text)
	if id == nil {
		r.t.Fatalf("belay %s gave no id:\n%s", line, text)
	}
	r.ids[name] = id[1]
}

func reportOnAgents(r *reporter) {
	r.writeTeam()
	r.stage = "new"
	r.report("status --json", "up --dry-run --json", "doctor --team belay.toml --json", "up --json")
	r.waitIdle("dev")
	r.waitIdle("qa")
	r.work("dev", "call")
	r.work("dev", "stray")
	r.waitTokens("dev", 14)

	r.stage = "live"
	r.report("send dev hello --id one --json", "control dev review cart --json", "wait dev --until idle --json")
	r.belay("keys", "dev", "C-e")
	r.report("status --json", "status dev --json", "status dev --explain --json", "read dev --json", "up --json",
		"wake dev --write-scope src --json", "policy suggest dev --json", "policy apply dev --json",
		"inspect dev recipe --json", "inspect dev control --json", "receipt dev --json", "report --json",
		"handoff write dev --json", "handoff list --json", "handoff read dev --json", "handoff prune --json",
		"handoff forget dev --json")

	// The file is where dev can write, so the edit waits for consent.
	r.stage = "widened"
	narrow := readFile(r.t, r.project+"/dev/policy.toml")
	r.write("dev/policy.toml", strings.Replace(narrow, `"api.example.org"`, `"api.example.org", "pkg.example.org"`, 1))
	r.try("policy", "apply", "qa")
	r.report("policy apply dev --json", "up --dry-run --json")
	r.write("dev/policy.toml", narrow)
	// The keepers watch the file too, and what follows must not depend on when they look.
	r.belay("policy", "apply", "dev")
	r.belay("policy", "apply", "qa")

	r.stage = "ended"
	r.report("stop dev --json", "status dev --json", "receipt dev --json", "receipt dev --closing", "verify dev --json",
		"inspect dev trace --limit 0 --json", "events dev --json", "report dev --json", "wake dev --json")
	r.belay("export", "evidence", "dev")
	r.report("verify evidence --json")
	r.write("evidence/added", "")
	r.stage = "altered"
	r.report("verify evidence --json")

	r.write("qa/failing.sh", "echo about to fail; sleep 1; exit 3")
	r.stage = "again"
	r.report("restart dev --json", "down --json", "store prune --dry-run --recording-age 1s --json",
		"spawn asking --json --dir qa --harness fake --substrate builtin -- ./fakeagent -box -asks")
	r.waitIdle("asking")
	r.try("send", "asking", "hello")
	r.report("wait asking --until blocked --json", "send asking hello --timeout 1s --json", "wake asking --json",
		"spawn failing --json --no-wait --dir qa --substrate builtin -- sh failing.sh",
		"wait failing --until ended --json", "shutdown --grace 0 --json")
}

func reportOnServices(r *reporter) {
	r.writeTeam()
	r.stage = "files"
	r.report("version --json", "policy check dev/policy.toml --json", "policy check read-only --json",
		"recipe list --json", "recipe check shop/coder --json", "ground shop cart --json", "key new ci.key --json",
		"tool add coder --from shop/coder --default area=cart --dir dev --json", "tool list --json",
		"spawn dev --json --dir dev --harness fake --substrate builtin -- ./fakeagent -box -hooks", "key show --json")

	r.stage = "locks"
	r.report("lock acquire db --json", "lock renew db --json", "lock list --json", "lock release db --json")

	r.stage = "memory"
	r.keepID("$old", "mem", "memory remember port-80 --scope global --kind rule --tag net --project shop --json")
	r.keepID("$new", "mem", "memory remember port-81 --replaces $old --json")
	r.report("memory list --scope all --json", "memory list --scope all --retired --json",
		"memory recall port --scope all --json", "memory restore $old --json")
	r.keepID("$fix", "cor", "memory update $old port-82 --reason moved --json")
	r.report("memory review --json", "memory review apply $fix --json", "memory review rollback $fix --json")
	r.keepID("$other", "cor", "memory update $old port-83 --reason guessed --json")
	r.report("memory review reject $other --json", "memory forget $old --json", "memory forget $old --yes --json")

	r.stage = "hub"
	r.keepID("$message", "msg", "owner message hello --to dev --json")
	r.keepID("$task", "tsk", "owner task create dev title description --json")
	r.report("owner message again --reply-to $message --json", "owner read --json", "owner task list --json",
		"owner task show $task --json", "owner task cancel $task --json", "owner rooms create audit --json",
		"owner rooms --json", "owner enroll guest --json", "owner agents --json", "owner usage --json",
		"owner budget dev --messages-per-hour 5 --session-minutes 60 --help-policy contacts --contacts dev --json",
		"owner restrict guest --for 1h --reason noise --json")
	r.keepID("$incident", "inc", "owner incidents --json")
	r.report("owner appeal $incident --reason quotation --json", "owner restrict guest --lift --json",
		"owner revoke guest --json", "owner stop dev --reason done --json", "wait dev --until ended --json")
	r.env = append(r.env, "OLIMPYX_OWNER_PASSWORD=a-dummy-password-of-the-pins")
	r.report("hub add-owner --email you@example.org --json")

	r.stage = "store"
	r.belay("shutdown", "--grace", "0")
	r.belay("store", "keygen", "../first.key")
	r.belay("store", "keygen", "../second.key")
	r.env = append(r.env, "BELAY_KEY_FILE="+r.root+"/home/first.key")
	r.report("store migrate --json", "store rekey ../second.key --json")
	r.env = append(r.env, "BELAY_KEY_FILE="+r.root+"/home/second.key")
	r.report("store decrypt-all --json")
}
