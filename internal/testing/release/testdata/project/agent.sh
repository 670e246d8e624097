# The fake agent, with two steps of work beside it. A test asks for each with a file.
model() {
	curl -fsS -o /dev/null -H "x-api-key: $ANTHROPIC_API_KEY" -H 'content-type: application/json' \
		-d '{"model":"m","max_tokens":9,"messages":[]}' "$ANTHROPIC_BASE_URL/v1/messages"
}

await() {
	until [ -e "src/do-$1" ]; do sleep 0.1; done
	rm "src/do-$1"
}

{
	await call
	model
	curl -s -o /dev/null --noproxy '' --proxy "$HTTP_PROXY" "$FORBIDDEN"
	touch src/did-call

	await stray
	model
	echo changed >tracked.txt
	echo new >stray.txt
	echo new >committed.txt
	git add committed.txt
	git commit -qm stray
	touch src/did-stray
} </dev/null >src/log 2>&1 &

exec ./fakeagent -box -hooks
