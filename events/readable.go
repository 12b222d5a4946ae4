package events

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// maxDepth is how deep a custom detail may nest. Readers embed a detail in JSON
// of their own, so it must stay well within a parser's limit.
const maxDepth = 1000

// Check returns an error if readers could not read d once it is stored, or would
// take it for another kind of event. What [NewDraft] returns has passed, so this
// is for a Draft that was made or changed by hand.
func (d Draft) Check() error {
	if !d.Leaf.Type.Known() {
		return checkCustom(&d.Leaf, d.Detail)
	}
	_, err := decode(d.Leaf, d.Detail)
	return err
}

// checkEncoded is [Draft.Check] for a detail that has just been encoded. It spares
// this package's own types the decoding, and lets no other stand in for them.
func checkEncoded(leaf *Leaf, detail Detail, stored []byte) error {
	kind, known := kinds[leaf.Type]
	if !known {
		return checkCustom(leaf, stored)
	}
	if own := kind.newDetail(); reflect.TypeOf(detail) != reflect.TypeOf(own) {
		return fmt.Errorf("fwlog defines that type; use %T, or a name of your own such as \"example.%s\"", own, leaf.Type)
	}
	return nil
}

func checkCustom(leaf *Leaf, stored []byte) error {
	switch {
	case leaf.Type == "" || !utf8.ValidString(string(leaf.Type)):
		return errors.New(`a custom event needs a type in UTF-8, such as "example.deploy"`)
	case leaf.Genesis != nil || leaf.Seal != nil || leaf.Gap != nil:
		return errors.New("a custom event may not set Leaf.Genesis, Leaf.Seal or Leaf.Gap")
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(stored))
	if tokens.PeekKind() != '{' {
		return errNoObject
	}
	for {
		_, err := tokens.ReadToken()
		if bad, ok := errors.AsType[*jsontext.SyntacticError](err); ok && bad.JSONPointer == "/salt" && errors.Is(err, jsontext.ErrDuplicateName) {
			return errors.New(`fwlog adds the member "salt" to every detail; rename yours, or leave out the one that was read from a log`)
		}
		switch depth := tokens.StackDepth(); {
		case err != nil:
			return err
		case depth > maxDepth:
			return fmt.Errorf("a detail may nest %d deep", maxDepth)
		case depth > 0:
			continue
		}
		if _, err := tokens.ReadToken(); !errors.Is(err, io.EOF) {
			return errNoObject
		}
		return nil
	}
}
