package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/test/fwtest"
	"github.com/fwlog/fwlog/signer"
)

func TestApprovalsClearOnlyTheTaintShown(t *testing.T) {
	u := approvalsEnrolled(t)
	tty := u.Terminal("session", "clear", u.s.ID[:8]).Expect("blog.example").Expect("passphrase")
	u.s.Call("WebSearch", fwtest.Object{"query": "herons"}).Want(fwtest.Allowed)
	u.ended(0, tty.Type(approvalsPhrase), "tainted again")
	u.hold("npm publish")
	u.signed("session", "clear", u.s.ID)
	u.s.Shell("npm publish").Want(fwtest.Allowed)
}

func TestApprovalsPauseAndStop(t *testing.T) {
	u := approvalsEnrolled(t)
	u.Want(2, "pause", "--for", "8d")
	u.signed("pause", "--for", "90m")
	if left := time.Until(u.Events(events.TypePause)[0].Detail.(*events.Pause).Until); left > 90*time.Minute || left < 80*time.Minute {
		t.Errorf("the pause has %v left", left)
	}
	u.s.Shell("npm publish").Want(fwtest.Allowed)

	u.Want(2, "session", "stop")
	u.Want(1, "session", "stop", "no-such-session")
	u.Must("session", "stop", "--all", "--reason", "a drill")
	u.Start().Shell("ls").Want(fwtest.Refused, "a drill", "fwlog session resume --all")
	u.signed("session", "resume", "--all")
	u.s.Shell("ls").Want(fwtest.Allowed)

	u.Must("pause", "--end")
	u.hold("npm publish")
}

func TestApprovalsResumeWithoutAnApprover(t *testing.T) {
	u := approvalsNew(t)
	u.Must("session", "stop", u.s.ID)
	u.s.Shell("ls").Want(fwtest.Refused)
	u.Start().Shell("ls").Want(fwtest.Allowed)
	u.Want(1, "session", "resume", u.s.ID)
	u.ended(0, u.Terminal("session", "resume", u.s.ID))
	u.s.Shell("ls").Want(fwtest.Allowed)
}

func TestApprovalsApplyAPolicy(t *testing.T) {
	u := approvalsEnrolled(t)
	file := filepath.Join(u.Data, "policy.toml")
	u.Write(file, "mode = \"shadwo\"\n")
	u.ended(1, u.Terminal("policy", "apply"), "line 1")
	u.Write(file, "mode = \"shadow\"\n")
	u.hold("npm publish")

	// What is applied is what was shown, whatever the file holds by then.
	tty := u.Terminal("policy", "apply").Expect(`+mode = "shadow"`).Expect("passphrase")
	u.Write(file, "# swapped\n")
	u.ended(0, tty.Type(approvalsPhrase))
	u.s.Shell("npm publish").Want(fwtest.Allowed)
	fwtest.Contains(t, u.Run("status").Stdout, "policy apply")
}

func TestApproverRotateAndReset(t *testing.T) {
	const rotated, fresh = "eight quiet herons", "nine quiet herons"
	u := approvalsEnrolled(t)
	u.hold("npm publish")
	u.hold("cargo publish")
	u.approveAll()
	const strict = "[rules]\nfetch = \"deny\"\n"
	u.Write(filepath.Join(u.Data, "policy.toml"), strict)
	u.signed("policy", "apply")

	// A rotation that died before the log heard of it leaves the old key in force.
	sealed, _ := approvalsKeyFile()
	orphan := approver.KeyFile{Public: signer.NewApprover().Public(), Replaces: approver.ID(sealed.Public), Sealed: sealed.Sealed}
	u.check(orphan.Save(home.Dir(u.Data)))
	tty := u.Terminal("approver", "rotate").Expect("passphrase").Type(approvalsPhrase)
	u.ended(0, tty.Expect("New passphrase").Type(rotated).Expect("again").Type(rotated))
	if files, _ := filepath.Glob(filepath.Join(u.Data, "keys", "approver-*")); len(files) != 1 {
		t.Errorf("left %q", files)
	}
	if secret, err := approver.VaultKey(home.Dir(u.Data), rotated); err != nil || secret != approvalsKey.Secret() {
		t.Errorf("the vault's key did not outlast the rotation: %v", err)
	}
	u.s.Shell("npm publish").Want(fwtest.Allowed)

	u.ended(1, u.Terminal("approver", "reset").Expect("[y/N]").Type(""), "cancelled")
	tty = u.Terminal("approver", "reset").Expect("[y/N]").Type("y")
	u.ended(0, tty.Expect("passphrase").Type(fresh).Expect("again").Type(fresh))
	u.hold("cargo publish")
	if call := u.s.Shell("curl https://a.example/").Want(fwtest.Refused); strings.Contains(call.Reason, "queue approve") {
		t.Errorf("the applied policy did not outlast the reset: %s", call.Reason)
	}
	for _, args := range [][]string{{"approver", "status"}, {"status"}, {"verify"}, {"tail"}} {
		r := u.Want(0, args...)
		fwtest.Contains(t, strings.ToLower(r.Stdout+r.Stderr), "reset")
	}
}
