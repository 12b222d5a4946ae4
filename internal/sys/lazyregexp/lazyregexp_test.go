package lazyregexp

import "testing"

func TestABadExpressionFailsATestThatNeverUsesIt(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("New took an expression that does not compile")
		}
	}()
	New(`(`)
}
