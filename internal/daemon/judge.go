package daemon

import (
	"os"
	"os/user"
	"path/filepath"

	"github.com/fwlog/fwlog/internal/agent/install"
	"github.com/fwlog/fwlog/internal/approver/queue"
	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/signer"
)

// judgeConfig is what the home's daemon and a dry run of it have in common.
func judgeConfig(dir home.Dir, key signer.DigestKey, scanner *secrets.Scanner) judge.Config {
	config := judge.Config{Key: key, GuardHome: string(dir), Secrets: scanner, Hooks: install.Guard{}}
	if self, err := os.Executable(); err == nil {
		config.GuardPrograms = []string{self, filepath.Join(filepath.Dir(self), "fwhook")}
	}
	config.Machine, _ = os.Hostname()
	if account, err := user.Current(); err == nil {
		config.User = account.Username
	}
	return config
}

func (d *daemon) newJudge() *judge.Judge {
	config := judgeConfig(d.Home, d.digestKey, d.vault.keeper.Scanner)
	config.DaemonPID, config.PolicyFile = os.Getpid(), d.Home.Policy()
	config.Rewrite, config.Held = d.vault.rewrite, d.holds.held
	config.Withheld, config.Definitions = d.holds.withheld, queue.NewDefinitions(d.Home, d.digestKey)
	config.Saved = d.saved.store
	config.Ended = func() {
		if err := d.log.Seal(); err != nil {
			d.Log.Error("a session ended without a seal", "error", err)
		}
		d.syncRunner()
	}
	return judge.New(d.log, config)
}
