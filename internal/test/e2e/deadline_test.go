package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// lateCall sends a hook's request and gives up on the answer, before the daemon has
// judged the call or only after it has stored the decision.
func (u approvalsUser) lateCall(command string, beforeJudged bool) {
	t, s := u.t, u.s
	t.Helper()
	file, err := wire.Dial(home.Dir(u.Data))
	u.check(err)
	defer file.Close()
	hook := wire.Hook{
		ID: wire.NewID(time.Now()), Agent: "claude", Env: []string{"HOME=" + u.Home},
		Payload: []byte(s.Payload("PreToolUse", fwtest.Object{"tool_name": "Bash", "tool_use_id": "late", "tool_input": fwtest.Object{"command": command}})),
	}
	size, pid := len(u.Events()), u.DaemonPID()
	fwtest.Suspend(t, pid)
	how := syscall.SHUT_RD // The daemon learns of this only when it writes.
	if beforeJudged {
		how = syscall.SHUT_RDWR
	}
	u.check(errors.Join(wire.WriteRequest(file, hook.Request()), syscall.Shutdown(int(file.Fd()), how), syscall.Kill(pid, syscall.SIGCONT)))
	fwtest.Eventually(t, "the call is recorded", func() bool { return len(u.Events()) > size })
}

func TestACallThatItsHookBlockedIsNotLoggedAsRunAndSpendsNoApproval(t *testing.T) {
	const command = "git push --force origin main"
	u := approvalsEnrolled(t)
	u.hold(command)
	u.approveAll()

	u.lateCall(command, true)
	decisions := u.Events(events.TypeDecision)
	if last := decisions[len(decisions)-1]; last.Verdict != events.Deny || !slices.Contains(last.Rules, policy.RuleLate) {
		t.Errorf("a call that nobody waited for is logged as %s %v", last.Verdict, last.Rules)
	}

	u.lateCall(command, false)
	fwtest.Eventually(t, "the lost answer is recorded", func() bool { return len(u.Events(events.TypeUndelivered)) == 1 })
	decisions = u.Events(events.TypeDecision)
	seq := fmt.Sprint(decisions[len(decisions)-1].Seq)
	fwtest.Contains(t, u.Must("log", "show", seq), "by the approval", "refused", "came too late")
	if rows := u.Must("tail", "--json"); strings.Count(rows, `"fate":"refused"`) != 3 {
		t.Errorf("want the hold and both late tries shown as refused:\n%s", rows)
	}

	u.s.Shell(command).Want(fwtest.Allowed)
	u.hold(command)
	u.Must("verify", "--strict")
	u.Must("replay", "--check")
}
