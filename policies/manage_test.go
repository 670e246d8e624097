package policies

import (
	"fmt"
	"testing"
)

func TestDelegate(t *testing.T) {
	manager := parse(t, "manage.tools = [' Spawn']\nlimits.wall = '1h'\nnetwork.allow = ['*.a.org']\nmemory.delete = false")
	for asked, want := range map[string]string{
		"": "[]",
		"extends = 'read-only'\nnetwork.allow = ['x.a.org']": "[]",
		"limits.wall = '2h'":        "[limits.wall: 1h -> 2h]",
		"network.allow = ['b.org']": `[network.allow: + "b.org"]`,
		"manage.tools = ['spawn']":  `[manage.tools: + "spawn"]`,
		"sandbox.level = 'none'":    "[sandbox.level: landlock -> none]",
	} {
		given, refused := manager.Delegate(parse(t, asked))
		if fmt.Sprint(refused) != want || len(manager.Wider(given)) > 0 || len(given.Manage.Tools) > 0 {
			t.Errorf("%q gave %+v, and was refused %v", asked, given, refused)
		}
	}
	if _, refused := parse(t, "extends = 'read-only'").Delegate(Default()); len(refused) != 1 {
		t.Errorf("a manager that cannot write was refused %v", refused)
	}
	if _, err := Parse("p.toml", []byte("[manage]\ntools = ['keys']")); err == nil {
		t.Error("an unknown tool was granted")
	}
}
