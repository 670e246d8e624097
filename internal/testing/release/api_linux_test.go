package release

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestGoAPI(t *testing.T) {
	t.Parallel()
	want := golden(t, "api", func(t *testing.T, v *version) facts { return describeAPI(t, v, nil) })
	got := describeAPI(t, today(t), want.bySubject())
	// These two may have omitzero. A recipe's policy is never zero: belay refuses to read one with no sandbox level.
	for _, subject := range []string{"<supervisor.Inspection.Recipe>.Policy", "<supervisor.Inspection.Recipe>.Built"} {
		for _, holds := range got.bySubject()[subject] {
			got.add(subject, strings.Replace(holds, ",omitzero", "", 1))
		}
	}
	checkKept(t, want, got)
}

// loadPublic returns the packages in the four public folders, as the compiler describes them to an importer.
func loadPublic(t *testing.T, v *version) []*types.Package {
	list, err := output(v.source, "go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.DepOnly}} {{.Export}}",
		"./supervisor/...", "./adapters/...", "./participant/...", "./policies/...")
	must(t, err)
	exports := map[string]string{}
	var public []string
	for _, line := range strings.Split(list, "\n") {
		fields := strings.SplitN(line, " ", 3)
		exports[fields[0]] = fields[2]
		if fields[1] == "false" && !strings.Contains(fields[0]+"/", "/internal/") {
			public = append(public, fields[0])
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	var packages []*types.Package
	for _, path := range slices.Sorted(slices.Values(public)) {
		p, err := compiled.Import(path)
		must(t, err)
		packages = append(packages, p)
	}
	return packages
}

// An apiWalk describes every type that a program can reach. A type is called by the first way to it, such as
// <supervisor.Status.Sandbox>, and never by its declared name. So a type may move or be renamed, but two types may not
// become one, nor one two.
type apiWalk struct {
	facts facts
	// only, if set, has the subjects to describe. An addition is left out, or it could become the first way to a type.
	only  map[string][]string
	found []foundType
	// public has the names of the exported types and aliases.
	public map[string]bool
}

type foundType struct {
	name string
	typ  *types.Named
}

func describeAPI(t *testing.T, v *version, only map[string][]string) facts {
	w := &apiWalk{facts: facts{}, only: only, public: map[string]bool{}}
	packages := loadPublic(t, v)
	// Types come first, so that each is called by its public name if it has one.
	for _, wantTypes := range []bool{true, false} {
		for _, p := range packages {
			for _, name := range p.Scope().Names() {
				object := p.Scope().Lookup(name)
				if _, isType := object.(*types.TypeName); isType == wantTypes && object.Exported() {
					w.describeObject(strings.TrimPrefix(p.Path(), modulePath+"/")+"."+name, object)
				}
			}
		}
	}
	for i := 0; i < len(w.found); i++ {
		w.describeType(w.found[i].name, w.found[i].typ)
	}
	return w.facts
}

// add records a fact whose format has one verb, for the shape of typ.
func (w *apiWalk) add(subject, format string, typ types.Type) {
	if w.only == nil || w.only[subject] != nil {
		way := strings.NewReplacer("<", "", ">", "", "*", "").Replace(subject)
		w.facts.add(subject, strings.Replace(format, "%s", w.shape(way, typ), 1))
	}
}

func (w *apiWalk) describeObject(subject string, object types.Object) {
	switch object := object.(type) {
	case *types.TypeName:
		w.public[subject] = true
		w.add(subject, "type %s", object.Type())
	case *types.Const:
		w.add(subject, "const %s = "+object.Val().ExactString(), object.Type())
	case *types.Var:
		w.add(subject, "var %s", object.Type())
	default:
		w.add(subject, "%s", object.Type())
	}
}

func (w *apiWalk) describeType(name string, typ *types.Named) {
	subject := "<" + name + ">"
	if types.Comparable(typ) {
		w.facts.add(subject, "comparable")
	}
	if _, ok := typ.Underlying().(*types.Struct); ok {
		w.facts.add(subject, "struct")
		w.describeFields(subject, typ, w.public[name])
	} else {
		w.add(subject, "%s", typ.Underlying())
	}
	if types.IsInterface(typ) {
		return
	}
	ofValue := types.NewMethodSet(typ)
	for method := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		if !method.Obj().Exported() {
			continue
		}
		w.add("*"+subject+"."+method.Obj().Name(), "method %s", method.Type())
		if ofValue.Lookup(nil, method.Obj().Name()) != nil {
			w.add(subject+"."+method.Obj().Name(), "method %s", method.Type())
		}
	}
}

// describeFields describes each field that a selector reaches. A field of a type with a public name must also stay
// where it is, since a literal cannot set one that has moved into an embedded struct.
func (w *apiWalk) describeFields(subject string, typ *types.Named, public bool) {
	tags := map[*types.Var]string{}
	collectFields(typ, tags)
	var names []string
	for field := range tags {
		names = append(names, field.Name())
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		object, depth, _ := types.LookupFieldOrMethod(typ, true, nil, name)
		field, ok := object.(*types.Var)
		if !ok || !field.Exported() {
			continue
		}
		w.add(subject+"."+name, "field %s"+wireTags(tags[field]), field.Type())
		if public && len(depth) == 1 {
			w.facts.add(subject+"{"+name+"}", "can be set in a literal")
		}
	}
}

// collectFields finds the fields of a struct and of those that it embeds, with their tags.
func collectFields(typ types.Type, tags map[*types.Var]string) {
	if pointer, ok := typ.Underlying().(*types.Pointer); ok {
		typ = pointer.Elem()
	}
	fields, ok := typ.Underlying().(*types.Struct)
	if !ok {
		return
	}
	for i := range fields.NumFields() {
		field := fields.Field(i)
		_, seen := tags[field]
		tags[field] = fields.Tag(i)
		if field.Embedded() && !seen {
			collectFields(field.Type(), tags)
		}
	}
}

func wireTags(tag string) (text string) {
	for _, key := range []string{"json", "toml"} {
		if value, ok := reflect.StructTag(tag).Lookup(key); ok {
			text += fmt.Sprintf(" %s:%q", key, value)
		}
	}
	return text
}

// shape spells a type out, down to named types. way is how a program reaches it.
func (w *apiWalk) shape(way string, typ types.Type) string {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		return w.nameOf(way, typ)
	case *types.Basic:
		return types.Typ[typ.Kind()].Name() // byte is uint8
	case *types.Pointer:
		return "*" + w.shape(way, typ.Elem())
	case *types.Slice:
		return "[]" + w.shape(way, typ.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", typ.Len(), w.shape(way, typ.Elem()))
	case *types.Map:
		return "map[" + w.shape(way+".key", typ.Key()) + "]" + w.shape(way, typ.Elem())
	case *types.Chan:
		arrows := map[types.ChanDir]string{
			types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan ",
		}
		return arrows[typ.Dir()] + w.shape(way, typ.Elem())
	case *types.Signature:
		params := w.tuple(way+".in", typ.Params())
		if typ.Variadic() {
			params += "..."
		}
		return "func(" + params + ") (" + w.tuple(way+".out", typ.Results()) + ")"
	case *types.TypeParam:
		return fmt.Sprintf("T%d", typ.Index())
	case *types.Struct:
		// A program that writes such a type out must give every field, so none may be added.
		var fields []string
		for i := range typ.NumFields() {
			name := typ.Field(i).Name()
			fields = append(fields, name+" "+w.shape(way+"."+name, typ.Field(i).Type())+wireTags(typ.Tag(i)))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		return w.interfaceShape(way, typ)
	default:
		panic(fmt.Sprintf("%s: cannot describe a %T", way, typ))
	}
}

// interfaceShape is one fact, since a removed method breaks callers and an added one breaks implementations.
func (w *apiWalk) interfaceShape(way string, typ *types.Interface) string {
	var methods []string
	for method := range typ.Methods() {
		if method.Exported() {
			methods = append(methods, method.Name()+" "+w.shape(way+"."+method.Name(), method.Type()))
		}
	}
	if len(methods) < typ.NumMethods() {
		methods = append(methods, "unexported methods")
	}
	return "interface{" + strings.Join(methods, "; ") + "}"
}

func (w *apiWalk) tuple(way string, values *types.Tuple) string {
	var shapes []string
	for i := range values.Len() {
		shapes = append(shapes, w.shape(fmt.Sprint(way, i), values.At(i).Type()))
	}
	return strings.Join(shapes, ", ")
}

func (w *apiWalk) nameOf(way string, typ *types.Named) string {
	owner := typ.Obj().Pkg()
	if owner == nil {
		return typ.Obj().Name()
	}
	if !strings.HasPrefix(owner.Path(), modulePath+"/") {
		name := owner.Path() + "." + typ.Obj().Name()
		for i := range typ.TypeArgs().Len() {
			name += "[" + w.shape(fmt.Sprint(way, ".arg", i), typ.TypeArgs().At(i)) + "]"
		}
		return name
	}
	for _, known := range w.found {
		if types.Identical(known.typ, typ) {
			return "<" + known.name + ">"
		}
	}
	w.found = append(w.found, foundType{way, typ})
	return "<" + way + ">"
}
