package policy

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

// A rule is raised by its constant, so it is enough that each of those is in the
// catalogue and that no id is spelled out where it is raised.
func TestEveryRuleThatIsRaisedIsInTheCatalogue(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	constants := 0
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			var name, value ast.Expr
			switch node := node.(type) {
			case *ast.ValueSpec:
				if len(node.Values) == 1 {
					name, value = node.Names[0], node.Values[0]
				}
			case *ast.KeyValueExpr:
				name, value = node.Key, node.Value
			case *ast.AssignStmt:
				name, value = node.Lhs[0], node.Rhs[0]
			}
			literal, ok := value.(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING || !ruleName.MatchString(types.ExprString(name)) {
				continue
			}
			constants++
			if _, known := catalogueIndex[strings.Trim(literal.Value, `"`)]; !known {
				t.Errorf("%s: the rule %s is not in the catalogue", path, literal.Value)
			}
		}
	}
	if constants != len(catalogue) {
		t.Errorf("%d ids are spelled out for %d rules; give each rule one constant", constants, len(catalogue))
	}
}

var ruleName = regexp.MustCompile(`^(Rule\w*|(\w+\.)?rule)$`)

func TestARuleOutsideTheCatalogueGetsNoVerdict(t *testing.T) {
	w := newWorld(t, "")
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, "no-such-rule is not in the catalogue") {
			t.Errorf("got the panic %q", got)
		}
	}()
	newJudgement(Layers{Own: w.policy}, &w.state, Call{}).raise(events.Effect{}, concern{rule: "no-such-rule"})
}
