// Package schemagen writes the JSON Schema (draft 7) of Go types as they are encoded,
// with their comments as descriptions.
package schemagen

import (
	"cmp"
	"encoding"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A Schema has the keywords that fwlog's types need.
type Schema struct {
	Dialect     string `json:"$schema,omitzero"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	Ref         string `json:"$ref,omitzero"`

	Type     string   `json:"type,omitzero"`
	Const    string   `json:"const,omitzero"`
	Examples []string `json:"examples,omitempty"`
	Format   string   `json:"format,omitzero"`
	Encoding string   `json:"contentEncoding,omitzero"`
	Minimum  *int     `json:"minimum,omitzero"`

	Items      *Schema            `json:"items,omitzero"`
	Required   []string           `json:"required,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	Additional *Schema            `json:"additionalProperties,omitzero"`

	If    *Schema   `json:"if,omitzero"`
	Then  *Schema   `json:"then,omitzero"`
	AnyOf []*Schema `json:"anyOf,omitempty"`
	AllOf []*Schema `json:"allOf,omitempty"`

	Definitions map[string]*Schema `json:"definitions,omitempty"`
}

// A Generator collects the definitions of the named structs that it meets.
type Generator struct {
	Definitions map[string]*Schema
	// comments are by the name of a type, or of a type and its field with a dot between.
	comments map[string]string
	// constants are the declared values of each string type.
	constants map[string][]string
}

// New returns a generator that knows the comments and constants of the files that
// patterns match.
func New(patterns ...string) (*Generator, error) {
	g := &Generator{map[string]*Schema{}, map[string]string{}, map[string][]string{}}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			return nil, fmt.Errorf("no file matches %s", pattern)
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			for _, decl := range file.Decls {
				if decl, ok := decl.(*ast.GenDecl); ok && !strings.HasSuffix(path, "_test.go") {
					g.learn(decl)
				}
			}
		}
	}
	return g, nil
}

func (g *Generator) learn(decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			g.comments[spec.Name.Name] = sentence(cmp.Or(spec.Doc, decl.Doc))
			if body, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range body.Fields.List {
					for _, name := range field.Names {
						g.comments[spec.Name.Name+"."+name.Name] = sentence(cmp.Or(field.Doc, field.Comment))
					}
				}
			}
		case *ast.ValueSpec:
			typ, named := spec.Type.(*ast.Ident)
			for _, value := range spec.Values {
				if literal, ok := value.(*ast.BasicLit); ok && named && literal.Kind == token.STRING {
					text, _ := strconv.Unquote(literal.Value) // The parser has checked it.
					g.constants[typ.Name] = append(g.constants[typ.Name], text)
				}
			}
		}
	}
}

func sentence(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

// Of returns the schema of t. A later release may add members and values, so no
// object is closed, and a type's constants are only examples. An earlier one may have
// lacked any member, so none is required.
func (g *Generator) Of(t reflect.Type) *Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return g.Of(t.Elem())
	case t == reflect.TypeFor[jsontext.Value]():
		return &Schema{}
	case t == reflect.TypeFor[time.Time]():
		return &Schema{Type: "string", Format: "date-time"}
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return g.define(t, func() *Schema { return &Schema{Type: "string"} })
	case t.Kind() == reflect.Struct:
		return g.define(t, func() *Schema { return g.Object(t) })
	case t.Kind() == reflect.String && len(g.constants[t.Name()]) > 0:
		return g.define(t, func() *Schema { return &Schema{Type: "string", Examples: g.constants[t.Name()]} })
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return &Schema{Type: "string"}
	case t.Kind() == reflect.Bool:
		return &Schema{Type: "boolean"}
	case zero.CanInt():
		return &Schema{Type: "integer"}
	case zero.CanUint():
		return &Schema{Type: "integer", Minimum: new(0)}
	case zero.CanFloat():
		return &Schema{Type: "number"}
	case t.Kind() == reflect.Map:
		return &Schema{Type: "object", Additional: g.Of(t.Elem())}
	case t.Kind() != reflect.Slice && t.Kind() != reflect.Array:
		panic("schemagen: no schema for " + t.String())
	case t.Elem() == reflect.TypeFor[byte]():
		return &Schema{Type: "string", Encoding: "base64"}
	}
	return &Schema{Type: "array", Items: g.Of(t.Elem())}
}

// define returns a reference to t's definition, which it builds once.
func (g *Generator) define(t reflect.Type, build func() *Schema) *Schema {
	name := t.Name()
	if name == "" {
		return build()
	}
	if _, defined := g.Definitions[name]; !defined {
		g.Definitions[name] = nil // A type may hold itself.
		g.Definitions[name] = build()
		g.Definitions[name].Description = g.comments[name]
	}
	return &Schema{Ref: "#/definitions/" + name}
}

// Object returns the schema of the struct t in place.
func (g *Generator) Object(t reflect.Type) *Schema {
	object := &Schema{Type: "object", Properties: map[string]*Schema{}}
	g.addMembers(object, t)
	return object
}

func (g *Generator) addMembers(object *Schema, t reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			g.addMembers(object, field.Type)
		case field.IsExported() && name != "-":
			member := g.Of(field.Type)
			member.Description = g.comments[t.Name()+"."+field.Name]
			object.Properties[cmp.Or(name, field.Name)] = member
		}
	}
}
