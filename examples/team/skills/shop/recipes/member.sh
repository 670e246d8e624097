#!/bin/sh
# Stands in for a coding agent: it takes prompts, and uses the hub and git as one would.
part=$1

# field prints the first value of that name in the event.
field() {
	value=${event#*\""$1"\":\"}
	printf '%s' "${value%%\"*}"
}

assign() { olimpyx task create --room general --assignee "$1" --title "$2" --description "$3" >/dev/null && echo "* asked $1 to $2"; }
finish() { olimpyx task "$1" "$(field task_id)" --result "$2" >/dev/null && echo "* $2"; }

pm() {
	case $(field name):$(field status) in
	dev:completed) assign qa check "$(field text)" ;;
	qa:completed) echo "* done: $(field text)" ;;
	*:failed) echo "* failed: $(field text)" ;;
	esac
}

dev() {
	name=$(field text | tr -cd 'A-Za-z')
	mkdir -p greetings && echo "Hello, $name" >"greetings/$name.txt"
	if git add greetings && git commit -q --allow-empty -m "Greet $name"; then
		finish complete "$(git branch --show-current):greetings/$name.txt"
	else
		finish fail "cannot commit"
	fi
}

qa() {
	touch qa-was-here 2>/dev/null || echo "* QA cannot write here"
	if git show --end-of-options "$(field text)" | grep -q '^Hello, .'; then
		finish complete "accepted $(field text)"
	else
		finish fail "rejected $(field text)"
	fi
}

while printf '%s> ' "$BELAY_AGENT" && read -r line; do
	case $line in
	"# [belay]"*)
		# One prompt may carry several events.
		rest=$line
		while [ "${rest#*'{"type":"task.'}" != "$rest" ]; do
			rest=${rest#*'{"type":"task.'}
			event=${rest%%'{"type":"task.'*}
			if [ "$part" = pm ] || [ "$(field status)" = proposed ]; then "$part"; fi
		done
		continue
		;;
	*"belay uptake "*)
		nonce=${line#*belay uptake }
		belay uptake "${nonce%% *}"
		;;
	esac
	case $part:$line in
	pm:*"greeting added for "*) assign dev implement "${line##*greeting added for }" ;;
	esac
done
