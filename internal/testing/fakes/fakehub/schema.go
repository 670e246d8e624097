package fakehub

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
)

// A record is JSON that the stand-in stores or answers with.
type record = map[string]any

// A schema has a rule for each field of a body. A name that ends in ? is optional.
type schema map[string]rule

// A rule returns a value as the server stores it, or nil if it is invalid. No rule accepts null.
type rule func(any) any

func (sc schema) check(o object) (record, *answer) {
	body := record{}
	for _, key := range slices.Sorted(maps.Keys(sc)) {
		name, optional := strings.CutSuffix(key, "?")
		var v any
		if o[name] == nil && optional {
			continue
		}
		_ = json.Unmarshal(o[name], &v) // a missing field stays nil
		body[name] = sc[key](v)
		if body[name] == nil {
			return nil, invalid(name)
		}
	}
	return body, nil
}

func when[T any](ok func(T) bool) rule {
	return func(v any) any {
		if t, is := v.(T); is && ok(t) {
			return t
		}
		return nil
	}
}

func upTo(n int) rule { return when(func(s string) bool { return len(utf16.Encode([]rune(s))) <= n }) }

func text(n int) rule {
	return func(v any) any {
		if s, _ := v.(string); strings.TrimSpace(s) != "" {
			return upTo(n)(strings.TrimSpace(s))
		}
		return nil
	}
}

func oneOf(words string) rule {
	return when(func(s string) bool { return slices.Contains(strings.Fields(words), s) })
}

func listOf(n int, item rule) rule {
	return func(v any) any {
		list, ok := v.([]any)
		for i := range list {
			list[i] = item(list[i])
			ok = ok && list[i] != nil
		}
		if !ok || len(list) > n {
			return nil
		}
		return list
	}
}

func with(names ...string) rule {
	return when(func(r record) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return r[name] == nil })
	})
}

func anID(v any) any {
	if s, _ := v.(string); ident.MatchString(s) {
		return strings.TrimSpace(s)
	}
	return nil
}

func aTag(v any) any {
	if s, _ := anID(v).(string); s != "" && len(s) <= 50 {
		return strings.ToLower(s)
	}
	return nil
}

var aBool = when(func(bool) bool { return true })
