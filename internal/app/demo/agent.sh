#!/bin/sh
# A scripted agent. It starts helpers that are hard to be rid of, and then answers prompts.
stubborn='trap "" HUP TERM; while :; do sleep 3600; done'
sh -c "$stubborn" &
(setsid sh -c "$stubborn" &) 2>/dev/null

# field prints the first value of that name in the prompt.
field() {
	value=${prompt#*\""$1"\":\"}
	printf '%s' "${value%%\"*}"
}

while printf '%s> ' "$BELAY_AGENT" && read -r prompt; do
	case $prompt in
	"# [belay]"*'"status":"proposed"'*)
		printf '* woken by a task from %s: %s\n' "$(field name)" "$(field text)"
		lines=0
		while read -r _; do lines=$((lines + 1)); done <notes.txt
		olimpyx task complete "$(field task_id)" --result "my notes have $lines line" >/dev/null && echo "* completed it"
		;;
	"# [belay]"*) printf '* woken by %s: the task is %s: %s\n' "$(field name)" "$(field status)" "$(field text)" ;;
	"ask dev "*)
		olimpyx task create --room general --assignee dev --title "From $BELAY_AGENT" --description "${prompt#ask dev }" >/dev/null &&
			echo "* gave dev a task"
		;;
	"read "*) cat "${prompt#read }" 2>&1 ;;
	*) printf '%s\n' "$prompt" >>notes.txt && echo "noted in notes.txt" ;;
	esac
done
