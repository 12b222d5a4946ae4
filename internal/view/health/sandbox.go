package health

import (
	"context"
	"errors"

	"github.com/fwlog/fwlog/internal/run/sandbox"
)

// runSandbox only warns, since the hooks work without one.
func (e *exam) runSandbox(ctx context.Context) []Finding {
	if e.ProbeSandbox == nil {
		return nil
	}
	err := e.ProbeSandbox(ctx)
	if unavailable, ok := errors.AsType[*sandbox.UnavailableError](err); ok {
		return []Finding{warning(unavailable.Fix, "'fwlog run --sandbox' would refuse to start: %s", unavailable.Cause)}
	} else if err != nil {
		return []Finding{warning("", "cannot tell whether 'fwlog run --sandbox' would start: %v", err)}
	}
	return []Finding{passed("%s can make the sandbox of 'fwlog run --sandbox'", sandbox.Engine)}
}
