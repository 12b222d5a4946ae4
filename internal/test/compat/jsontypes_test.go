package compat

import (
	"go/ast"
	"go/types"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// checkJSONTypes holds the fields that no scenario fills, such as those of a full
// disk. For each struct that the release prints or exports, some struct must
// still have all its JSON members. Go names do not count, so types may move.
func checkJSONTypes(t *testing.T, c comparison) {
	released, err := c.released.packages()
	must(t, err)
	current, err := c.current.packages()
	must(t, err)

	var candidates []facts
	for _, pkg := range current {
		if strings.Contains(pkg.PkgPath, "/internal/test/") {
			continue
		}
		for _, expression := range pkg.TypesInfo.Types {
			if s, ok := expression.Type.(*types.Struct); ok {
				candidates = append(candidates, jsonMembers(s))
			}
		}
	}
	for _, promised := range structsWithin(append(printedTypes(t, released, c.printers), exportedTypes(released)...)) {
		members := jsonMembers(promised.Underlying().(*types.Struct))
		nearest := slices.MinFunc(candidates, func(a, b facts) int { return len(members.lostIn(a)) - len(members.lostIn(b)) })
		if lost := members.lostIn(nearest); len(lost) > 0 {
			t.Errorf("no struct has all the JSON members of %s; in the nearest it is not true that:\n%s", promised, strings.Join(lost, "\n"))
		}
	}
}

func printedTypes(t *testing.T, loaded []*packages.Package, printers []string) (printed []types.Type) {
	for _, printer := range printers {
		before := len(printed)
		for _, pkg := range loaded {
			for expression := range pkg.TypesInfo.Types {
				if call, ok := expression.(*ast.CallExpr); ok {
					if callee := typeutil.Callee(pkg.TypesInfo, call); callee != nil && callee.Name() == printer {
						printed = append(printed, pkg.TypesInfo.TypeOf(call.Args[len(call.Args)-1]))
					}
				}
			}
		}
		if len(printed) == before {
			t.Errorf("the release never calls %s", printer)
		}
	}
	return printed
}

// exportedTypes matter here because apidiff ignores struct tags.
func exportedTypes(loaded []*packages.Package) (exported []types.Type) {
	for _, pkg := range loaded {
		for _, name := range pkg.Types.Scope().Names() {
			if object, ok := pkg.Types.Scope().Lookup(name).(*types.TypeName); ok && object.Exported() && isPublic(pkg) {
				exported = append(exported, object.Type())
			}
		}
	}
	return exported
}

// structsWithin returns the struct types among pending, and those that they hold
// in fields with a json tag.
func structsWithin(pending []types.Type) (structs []types.Type) {
	for seen := map[types.Type]bool{}; len(pending) > 0; pending = pending[1:] {
		typ := pending[0]
		if seen[typ] {
			continue
		}
		seen[typ] = true
		switch shape := typ.Underlying().(type) {
		case interface{ Elem() types.Type }:
			pending = append(pending, shape.Elem())
		case *types.Struct:
			structs = append(structs, typ)
			for _, field := range jsonFields(shape) {
				pending = append(pending, field.typ)
			}
		}
	}
	return structs
}

type jsonField struct {
	name     string
	typ      types.Type
	optional bool
}

// jsonFields returns the tagged fields of s and of the structs that it embeds.
func jsonFields(s *types.Struct) (fields []jsonField) {
	for i := range s.NumFields() {
		field := s.Field(i)
		name, options, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ",")
		if inner, ok := withoutPointer(field.Type()).Underlying().(*types.Struct); ok && name == "" && field.Embedded() {
			fields = append(fields, jsonFields(inner)...)
		} else if name != "" && name != "-" {
			fields = append(fields, jsonField{name, field.Type(), strings.Contains(options, "omit")})
		}
	}
	return fields
}

func jsonMembers(s *types.Struct) facts {
	members := facts{}
	for _, field := range jsonFields(s) {
		members.addf("%q is %s", field.name, jsonType(field.typ))
		if !field.optional {
			members.addf("%q is never omitted", field.name)
		}
	}
	return members
}

func jsonType(typ types.Type) string {
	typ = withoutPointer(typ)
	if marshal, _, _ := types.LookupFieldOrMethod(typ, true, nil, "MarshalText"); marshal != nil {
		return "a string"
	}
	switch shape := typ.Underlying().(type) {
	case *types.Basic:
		if shape.Info()&types.IsNumeric != 0 {
			return "a number"
		}
		return "a " + shape.Name()
	case *types.Map:
		return "an object of which each member is " + jsonType(shape.Elem())
	case interface{ Elem() types.Type }:
		if types.Identical(shape.Elem(), types.Typ[types.Byte]) {
			return "bytes"
		}
		return "an array of which each element is " + jsonType(shape.Elem())
	}
	return "an object"
}

func withoutPointer(typ types.Type) types.Type {
	if pointer, ok := typ.(*types.Pointer); ok {
		return pointer.Elem()
	}
	return typ
}
