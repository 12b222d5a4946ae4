package compat

import (
	"fmt"
	"testing"

	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// checkPolicyKeys has the release say what it accepts: all its settings, as
// 'policy show' spells them out, and a verdict for each rule that takes one.
func checkPolicyKeys(t *testing.T, c comparison) {
	old := newUser(t, c.released)
	old.writePolicy()
	type rule struct {
		ID    string `json:"id"`
		Fixed bool   `json:"fixed"`
	}
	var verdicts []byte
	for _, r := range fwtest.Rows[rule](old.User, "explain") {
		if !r.Fixed {
			verdicts = fmt.Appendf(verdicts, "rules.%s = \"deny\"\n", r.ID)
		}
	}
	if len(verdicts) == 0 {
		t.Fatal("the release lists no rule")
	}
	check := []string{"policy", "check", old.Write("settings.toml", old.Must("policy", "show")), old.Write("rules.toml", string(verdicts))}
	old.Must(check...)
	newUser(t, c.current).Must(check...)
}
