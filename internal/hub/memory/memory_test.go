package memory

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/policies"
)

func TestBadNotesAreRefused(t *testing.T) {
	t.Parallel()
	a := newOperator(t).agent("a")
	secret := "ghp_" + strings.Repeat("a", 30)
	for says, n := range map[string]Note{
		"is empty":           note(" \n", "", ""),
		"the limit is 2000":  note(strings.Repeat("é", 2001), "", ""),
		"not a kind":         note("x", "gossip", ""),
		"not a scope":        note("x", "", All),
		"names the agents":   note("x", "", Shared),
		"and no other":       note("x", "", Global, "b"),
		"as an agent's name": note("x", "", "", Operator),
		"like a secret":      note("use\n"+secret, "", ""),
		"password in a URL":  note("postgres://bob:"+secret[4:]+"@db/x", "", ""),
		"a token":            note("use\nsk_live_"+secret[4:], "", ""),
		"credential-like":    {Fields: Fields{Text: "x", Tags: []string{secret}}},
		"from 1 to 10":       {Fields: Fields{Text: "x", Importance: new(0)}},
		"not a date":         {Fields: Fields{Text: "x", About: "01/02/2026"}},
		"one line":           {Fields: Fields{Text: "x", Project: "a\nb"}},
		"only the operator":  {Fields: Fields{Text: "x"}, Agent: "b"},
	} {
		if strings.Contains(refused(a, Remember, n, says), secret) {
			t.Error("the error repeats the secret")
		}
	}
	a.want(do(a, List, everything))
}

func TestAKeyStoresOneCopy(t *testing.T) {
	t.Parallel()
	a := newOperator(t).agent("a")
	n := Note{Fields: Fields{Text: "new"}, Key: "k", Replaces: do(a, Remember, note("old", "", "")).ID}
	if first := do(a, Remember, n); do(a, Remember, n).ID != first.ID {
		t.Error("a repeat got another id")
	}
	n = Note{Fields: Fields{Text: "other"}, Key: "k"}
	refused(a, Remember, n, "used for another memory")
	do(a.agent("b"), Remember, n)
	a.want(do(a, List, Filter{}), "new")
}

func TestRecallRanksAndFilters(t *testing.T) {
	t.Parallel()
	a := newOperator(t).agent("a")
	const friday, tuesday, long, cafe = "Never deploy on Fridays", "We deployed on Tuesday", "A deploy of the shop needs two green builds and a review", "Café 東京"
	for _, f := range []Fields{
		{Text: friday, Kind: " Rule", Tags: []string{"Ops", "time"}, About: "2026-01-31T23:30:00Z"},
		{Text: tuesday, Kind: "episodic", Tags: []string{"ops"}, About: "2026/2/3"},
		{Text: long, Project: "Shop"}, {Text: cafe, About: "2019-05-05"},
	} {
		do(a, Remember, Note{Fields: f})
	}
	recall := func(text string, f Filter) []Record { return do(a, Recall, Query{text, f}) }
	a.want(recall("can I deploy on a friday?", Filter{}), friday, tuesday, long)
	a.want(recall("deploy", Filter{Limit: 1}), tuesday)
	a.want(recall("deploy", Filter{Kinds: []string{"rule", "semantic"}}), friday, long)
	a.want(recall("deploy", Filter{Tags: []string{"OPS", "time"}}), friday)
	a.want(recall("deploy", Filter{Project: "shop"}), long)
	a.want(recall("deploy", Filter{Until: "2026-01-31"}), friday)
	a.want(recall("deploy", Filter{Since: "2026-02-01", Until: "2026-02-03"}), tuesday)
	a.want(recall("deploy", Filter{Since: "7d"}), long)
	a.want(recall("deploy", Filter{Since: "2030-01-01"}))
	a.want(recall("CAFE", Filter{}), cafe)
	a.want(recall("東京", Filter{}), cafe)
	for _, text := range []string{`"friday`, "friday*", "NOT friday", "terms:friday", "NEAR(friday", "friday'; DROP TABLE memories --", "^friday\x00"} {
		a.want(recall(text, Filter{}), friday)
	}
	for _, text := range []string{"", `"`, "*", facet("kind", "rule"), "fri*"} {
		a.want(recall(text, Filter{}))
	}
	refused(a, Recall, Query{"x", Filter{Kinds: []string{"gossip"}}}, "not a kind")
	refused(a, Recall, Query{"x", Filter{Since: "1d", Until: "2d"}}, "ends before")
	refused(a, List, Filter{Limit: -1}, "from 1 to")
	page := do(a, List, Filter{Limit: 2})
	a.want(append(page, do(a, List, Filter{Before: page[1].ID})...), cafe, long, tuesday, friday)
}

func TestAnOldRecordWithAllTheCommonWordsIsFound(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	do(o, Remember, note("red fox", "", ""))
	o.check(o.transact(func(s Session) (err error) {
		for i := 0; i < 2*perWord && err == nil; i++ {
			_, err = s.Remember(note([]string{"red", "fox"}[i%2], "", ""))
		}
		return err
	}))
	o.want(do(o, Recall, Query{"fox red", Filter{Limit: 1}}), "red fox")
}

func TestAnUnnamedCallerReadsNothing(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	do(o, Remember, note("private", "", ""))
	o.want(do(o.agent(""), Recall, Query{"private", everything}))
}

func TestScopes(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a, b, c := o.agent("a"), o.agent("b"), o.agent("A")
	do(a, Remember, note("own", "", ""))
	do(a, Remember, note("for b", "", "", "b"))
	do(a, Remember, note("for all", "", Global))
	do(o, Remember, note("operator's", "", ""))
	a.want(do(a, List, Filter{}), "own")
	b.want(do(b, List, Filter{}))
	b.want(do(b, List, Filter{Scopes: []string{Shared}}), "for b")
	b.want(do(b, List, everything), "for all", "for b")
	c.want(do(c, List, everything), "for all")
	o.want(do(o, List, Filter{}), "operator's")
	o.want(do(o, List, Filter{Agent: "a"}), "own")
	o.want(do(o, List, everything), "operator's", "for all", "for b", "own")

	o.check(o.transact(func(s Session) error { s.RemoveAgent("a"); s.RemoveAgent("b"); return nil }))
	for _, namesake := range []user{a, b} {
		left := do(namesake, List, everything)
		namesake.want(left, "for all")
		refused(namesake, Forget, Erasure{IDs: []string{left[0].ID}}, "a (removed) wrote")
	}
	o.want(do(o, List, everything), "operator's", "for all", "for b")
}

func TestAnothersPersonalMemoryLeavesNoSign(t *testing.T) {
	t.Parallel()
	a := newOperator(t).agent("a")
	b := a.agent("b")
	do(b, Remember, note("apple", "", ""))
	do(b, Remember, note("pear", "", ""))
	all := func(id string) string {
		return strings.ReplaceAll(fmt.Sprint(
			refused(b, Update, Proposal{ID: id, Fields: Fields{Text: "x"}}, "no such"), refused(b, Restore, id, "no such"),
			refused(b, Forget, Erasure{IDs: []string{id}}, "no such"), refused(b, List, Filter{Before: id}, "no such"),
			refused(b, Remember, Note{Fields: Fields{Text: "x"}, Replaces: id}, "no such"), refused(b, Decide, Verdict{"confirm", id}, "only the operator"),
			refused(b, List, Filter{Agent: "a"}, "only the operator"), refused(b, Standing, "a", "only the operator"),
			do(b, Recall, Query{"apple pear", everything}), do(b, Review, true), do(b, Standing, "")), id, "ID")
	}
	before, id := all(NewID("mem")), ""
	for range 5 { // enough to make "pear" the lesser word, were they counted
		id = do(a, Remember, note("pear", Rule, "")).ID
	}
	do(a, Update, Proposal{ID: id, Fields: Fields{Text: "plum"}})
	if after := all(id); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

func TestThePolicyDecides(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a := o.agent("a")
	own, global := do(a, Remember, note("own", "", "")), do(a, Remember, note("global", "", Global))
	others := do(o, Remember, note("rule", Rule, Global))
	a.who.May = policies.Memory{Share: true, Delete: true}
	refused(a, Remember, note("x", "", ""), "memory.write")
	refused(a, Update, Proposal{ID: own.ID, Fields: Fields{Text: "x"}}, "memory.write")
	refused(a, Forget, Erasure{[]string{own.ID}, true}, "memory.write")
	refused(a, List, Filter{Scopes: []string{Global}}, "memory.read_shared")
	a.want(append(do(a, List, everything), do(a, Standing, "")...), "own")
	a.who.May = policies.Memory{Write: true}
	refused(a, Update, Proposal{ID: others.ID, Fields: Fields{Text: "x"}}, "no such")
	refused(a, Remember, note("x", "", "", "b"), "memory.share")
	refused(a, Remember, Note{Fields: Fields{Text: "x"}, Scope: Personal, Replaces: global.ID}, "memory.share")
	refused(a, Forget, Erasure{[]string{own.ID}, true}, "memory.delete")
}

func TestReplaceAndUndo(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a := o.agent("a")
	replace := func(text, id string) Note { return Note{Fields: Fields{Text: text}, Replaces: id} }
	one := do(a, Remember, note("one", Decision, "", "b")).ID
	two := do(a, Remember, replace("two", one)).ID
	three := do(a, Remember, replace("three", two)).ID
	a.want(do(a.agent("b"), List, Filter{Scopes: []string{Shared}, Kinds: []string{Decision}}), "three")
	a.want(do(a, List, Filter{Scopes: []string{All}, Retired: true}), "two", "one")
	refused(a.agent("b"), Remember, replace("mine", three), "a wrote")
	refused(a, Remember, replace("fork", one), "retired")
	refused(a, Restore, one, "itself been replaced")
	do(a, Restore, two)
	do(a, Restore, one)
	a.want(do(a, List, everything), "one")
	do(o, Decide, Verdict{"reject", one})
	refused(a, Restore, one, "(operator) retired")

	rule := do(a, Remember, note("rule", Rule, Global)).ID
	do(o, Decide, Verdict{"confirm", rule})
	do(o, Decide, Verdict{"reject", do(a, Remember, replace("no rule", rule)).ID})
	a.want(do(a.agent("b"), Standing, ""), "rule")

	given := do(o, Remember, Note{Fields: Fields{Text: "obey", Kind: Rule}, Agent: "a"}).ID
	refused(a, Remember, replace("or not", given), "(operator) wrote")
	refused(a, Forget, Erasure{[]string{given}, true}, "(operator) wrote")
}

func TestCorrections(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a := o.agent("a")
	id := do(a, Remember, note("port 80", "", "")).ID
	to := func(text string) Proposal { return Proposal{ID: id, Fields: Fields{Text: text}} }
	refused(a, Update, to("port 80"), "changes nothing")
	refused(a, Update, to("password=abcdefghijklm"), "secret")
	first := do(a, Update, to("port 443")).ID
	refused(o, Update, to("port 22"), "open correction")
	refused(a, Decide, Verdict{"apply", first}, "only the operator")
	refused(o, Decide, Verdict{"rollback", first}, "it is open")
	a.want(do(a, Recall, Query{Text: "80 443"}), "port 80")
	do(o, Decide, Verdict{"apply", first})
	a.want(do(a, Recall, Query{Text: "443"}), "port 443")
	a.want(do(a, Recall, Query{Text: "80"}))

	stale := do(a, Update, to("port 22")).ID
	do(o, Decide, Verdict{"rollback", first})
	refused(o, Decide, Verdict{"apply", stale}, "for version 2 of the memory, which is now at 3")
	do(o, Decide, Verdict{"reject", stale})
	a.want(do(a, List, Filter{}), "port 80")
	last := do(a, Update, to("port 25")).ID
	do(o, Decide, Verdict{"apply", last})
	do(a, Remember, Note{Fields: Fields{Text: "no port"}, Replaces: id})
	refused(o, Decide, Verdict{"rollback", last}, "now at 5")
	if open, all := do(o, Review, false), do(o, Review, true); len(open.Corrections) != 0 || len(all.Corrections) != 3 {
		t.Errorf("the queues are %v and %v", open, all)
	}

	refused(a, Forget, Erasure{[]string{id, "mem_z"}, true}, "no such")
	a.want(do(a, Forget, Erasure{IDs: []string{id}}).Memories, "port 25")
	a.want(do(a, List, Filter{Retired: true}), "port 25")
	do(a, Forget, Erasure{[]string{id}, true})
	if a.want(do(a, List, Filter{Retired: true})); len(do(o, Review, true).Corrections) != 0 {
		t.Error("the corrections of an erased memory still hold its text")
	}
}

func TestStandingMemory(t *testing.T) {
	t.Parallel()
	o := newOperator(t)
	a, b := o.agent("a"), o.agent("b")
	rule := do(a, Remember, note("a's rule", Rule, Global))
	do(a, Remember, note("a's decision", Decision, "", "b"))
	do(o, Remember, note("a status", "status", Global))
	a.want(do(a, Standing, ""), "a's rule", "a's decision")
	b.want(do(b, Standing, ""))
	o.want(do(o, Review, false).Unconfirmed, "a's decision", "a's rule")
	do(o, Decide, Verdict{"confirm", rule.ID})
	b.want(do(o, Standing, "b"), "a's rule")
	do(a, Remember, Note{Fields: Fields{Text: "a's new rule"}, Replaces: rule.ID})
	b.want(do(b, Standing, ""))

	do(o, Remember, Note{Fields: Fields{Text: "operator's", Kind: Rule, Importance: new(1)}, Scope: Global})
	for i := range 10 {
		do(b, Remember, Note{Fields: Fields{Text: fmt.Sprint("r", 10-i), Kind: Rule, Importance: new(10 - i)}})
		do(b, Remember, note(fmt.Sprint("d", i), Decision, ""))
	}
	b.want(do(b, Standing, ""), strings.Fields("operator's r10 r9 r8 r7 r6 r5 r4 r3 r2 d9 d8 d7 d6 d5")...)
}
