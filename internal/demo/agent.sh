#!/bin/sh
# A scripted agent. It starts helpers that are hard to be rid of, and then answers prompts.
stubborn='trap "" HUP TERM; while :; do sleep 3600; done'
sh -c "$stubborn" &
(setsid sh -c "$stubborn" &) 2>/dev/null
while printf '%s> ' "$BELAY_AGENT" && read -r prompt; do
	case $prompt in
	"read "*) cat "${prompt#read }" 2>&1 ;;
	*) printf '%s\n' "$prompt" >>notes.txt && echo "noted in notes.txt" ;;
	esac
done
