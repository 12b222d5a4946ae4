package replay

import (
	"fmt"
	"os"
	"testing"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
)

func (u *user) addDir(dir string) { u.hook("DirectoryAdded", `"directory":`+quoted(u.expand(dir))) }

func TestAnAddedFolderWidensTheWorkspace(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, file := range []string{"code/lib/.git/HEAD", "code/lib/build/a.o", "other/a.txt", ".local/bin/tool"} {
		u.write("../"+file, "x")
	}
	u.must(os.Symlink("code", u.home+"/link"))
	u.write(".claude/settings.json", `{"permissions":{"additionalDirectories":["../other"]}}`)
	const edit = "echo x > ~/code/lib/a.go"
	u.begin().fetch()
	u.want(edit, events.Ask, policy.RuleWriteOutside)

	for _, dir := range []string{"@HOME/link", "@HOME", "/", "/tmp", "@HOME/.local/bin"} {
		u.addDir(dir)
	}
	u.must(os.Remove(u.home + "/link"))
	u.must(os.Symlink("other", u.home+"/link"))
	u.want(edit, events.Allow, "")
	u.want("rm -rf ~/code/lib/build", events.Allow, "")
	u.want("echo x > ~/other/a.txt", events.Ask, policy.RuleWriteOutside)
	u.want("echo x > ~/.local/bin/tool", events.Ask, policy.RuleWriteOutside)
	u.want("echo x > ~/code/lib/.git/hooks/pre-push", events.Ask, policy.RuleAutorun)
	u.want("rm -rf ~/code", events.Ask, policy.RuleDeleteOutside)
	u.want("rm -rf ~/code/$UNSET", events.Ask, policy.RuleDeleteOutside)
	u.want("rm -rf ~/code/lib", events.Ask, policy.RuleDeleteOutside)
	u.want("rm -rf ~/code/lib/.git", events.Deny, policy.RuleWipe)

	u.hook("SessionStart", `"source":"compact"`)
	u.want(edit, events.Allow, "")
	u.hook("SessionStart", `"source":"resume"`)
	u.want(edit, events.Ask, policy.RuleWriteOutside)
	if a, faults := audit(t, u.log.Events); len(faults) > 0 {
		t.Errorf("the log does not replay: %+v, at %v", a, faults)
	}
}

func TestFoldersPastTheLimitStayOutside(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.begin().fetch()
	for i := range 65 {
		u.write(fmt.Sprintf("../%d/a.txt", i), "x")
		u.addDir(fmt.Sprint("@HOME/", i))
	}
	u.want("echo x > ~/63/a.txt", events.Allow, "")
	u.want("echo x > ~/64/a.txt", events.Ask, policy.RuleWriteOutside)
}
