package policies

import (
	"reflect"
	"slices"
)

// UserDefault is the value of extends in a file that builds on the user's default policy.
const UserDefault = "default"

// withoutLists returns p with its lists and named tables empty, ready for a file to be decoded over it.
func (p Policy) withoutLists() Policy {
	eachList(reflect.ValueOf(&p).Elem(), reflect.ValueOf(p), func(own, _ reflect.Value) { own.SetZero() })
	return p
}

// inheritLists puts the entries of base before those of p in each list. A named table of p replaces the one of the
// same name in base.
func (p *Policy) inheritLists(base Policy) {
	eachList(reflect.ValueOf(p).Elem(), reflect.ValueOf(base), func(own, inherited reflect.Value) {
		switch {
		case inherited.Len() == 0:
		case own.Kind() == reflect.Map:
			own.Set(joinTables(inherited, own))
		default:
			own.Set(joinLists(inherited, own))
		}
	})
}

// eachList visits the slices and maps of two structs of one type in pairs, so that a new key needs no code here.
func eachList(a, b reflect.Value, visit func(a, b reflect.Value)) {
	for i := range a.NumField() {
		switch field := a.Field(i); {
		case !field.CanSet():
		case field.Kind() == reflect.Struct:
			eachList(field, b.Field(i), visit)
		case field.Kind() == reflect.Slice, field.Kind() == reflect.Map:
			visit(field, b.Field(i))
		}
	}
}

func joinTables(inherited, own reflect.Value) reflect.Value {
	joined := reflect.MakeMap(own.Type())
	for _, tables := range []reflect.Value{inherited, own} {
		for name, table := range tables.Seq2() {
			joined.SetMapIndex(name, table)
		}
	}
	return joined
}

func joinLists(inherited, own reflect.Value) reflect.Value {
	var known []any
	for _, entry := range inherited.Seq2() {
		known = append(known, entry.Interface())
	}
	joined := reflect.AppendSlice(reflect.Zero(own.Type()), inherited)
	for _, entry := range own.Seq2() {
		if !slices.ContainsFunc(known, func(k any) bool { return reflect.DeepEqual(k, entry.Interface()) }) {
			joined = reflect.Append(joined, entry)
		}
	}
	return joined
}
