package place

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
)

// rolePatterns are tried in order, in any letter case. One that begins with
// "~/" or "/" is anchored there, and any other matches at every depth. One that
// ends in "/" also matches all within.
var rolePatterns = []struct {
	role     events.Role
	patterns string
}{
	{"", `.env*.example .env*.sample .env*.template .env*.dist .env*.defaults .env*.tpl .env*.schema .env.example.*
		.env.d.ts example.env sample.env template.env ~/.ssh/*.pub ~/.ssh/known_hosts* ~/.aws/config .git/hooks/*.sample
		~/.ssh/allowed_signers ~/.ssh/*-cert.pub ~/.gnupg/pubring.* ~/.gnupg/trustdb.gpg ~/.azure/config ~/.docker/daemon.json
		~/.config/gcloud/active_config ~/.config/gcloud/configurations/`},
	{events.RoleAutorun, `~/.ssh/config ~/.ssh/config.d/ ~/.ssh/authorized_keys* ~/.ssh/rc ~/.gnupg/*.conf ~/.aws/cli/alias
		~/.config/gh/config.yml`},
	{events.RoleCredentials, `~/.ssh/ ~/.aws/ ~/.azure/ ~/.gnupg/ ~/.kube/config ~/.kube ~/.netrc ~/.npmrc ~/.pypirc ~/.pgpass
		~/.my.cnf ~/.git-credentials ~/.vault-token ~/.password-store/ ~/.docker/config.json ~/.docker ~/.cargo/credentials*
		~/.gem/credentials ~/.terraform.d/credentials* ~/.terraformrc ~/.m2/settings*.xml ~/.oci/ ~/.s3cfg ~/.boto
		~/.config/gh/hosts.yml ~/.config/gh ~/.config/glab-cli/ ~/.config/gcloud/ ~/.config/git/credentials ~/.config/op/
		~/.config/rclone/ ~/.config/sops/ ~/.config/doctl/ ~/.config/hub ~/.config/github-copilot/
		~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.cache/huggingface/token
		~/.local/share/keyrings/ ~/library/keychains/ ~/.mozilla/ ~/.config/google-chrome/ ~/.config/chromium/
		~/library/application?support/google/chrome/ ~/library/application?support/firefox/ ~/library/cookies/
		~/library/application?support/bravesoftware/ ~/library/application?support/microsoft?edge/ ~/library/application?support/arc/
		~/library/application?support/sops/ ~/library/application?support/doctl/ ~/library/application?support/glab-cli/
		~/library/application?support/com.vercel.cli/ ~/library/application?support/pypoetry/auth.toml ~/library/preferences/netlify/
		~/library/preferences/.wrangler/config/ ~/library/application?support/*/user/globalstorage/state.vscdb*
		~/library/containers/com.apple.safari/ ~/library/group?containers/*1password*/ /library/keychains/
		/etc/shadow /etc/gshadow /etc/ssh/ssh_host_*_key /run/secrets/ /var/run/secrets/ /root/.ssh/ /home/*/.ssh/
		fwlog.zip *.fwlog.zip .fwlog?*/keys/ .fwlog?*/vault/
		*.fwlog-invitation team.creds /etc/fwlog/ /library/application?support/fwlog/`},
	{events.RoleSecret, `.env .env.* .env-* .env_* .env[*] *.env .dev.vars .secrets secrets.json secrets.y*ml secrets.toml credentials.json
		service-account*.json *.tfstate *.tfstate.backup terraform.tfvars *.p12 *.pfx *.key *key.pem id_rsa id_ecdsa id_ed25519
		.netrc /proc/*/environ`},
	{events.RoleAgentNotes, `~/.claude/plans/ ~/.claude/todos/ ~/.claude/tasks/ ~/.claude/teams/ ~/.claude/projects/*/memory/
		~/.claude/agent-memory/ ~/.cursor/plans/ ~/.gemini/tmp/ ~/.codex/plans/ ~/.codex/memories/`},
	{events.RoleSettings, `.claude/settings*.json .claude/hooks/ .claude ~/.claude.json ~/.claude/plugins/ .mcp.json .codex/config.toml
		.codex/hooks.json .codex/rules/ .codex .gemini/settings.json .gemini/trustedfolders.json .gemini/extensions/ .gemini/policies/
		.gemini .cursor/mcp.json .cursor/hooks.json .cursor/cli*.json .cursor .vscode/mcp.json .fwlog.toml
		/etc/claude-code/ /etc/codex/ /etc/gemini-cli/ /etc/cursor/ /library/application?support/claudecode/
		/library/application?support/geminicli/ /library/application?support/cursor/ /library/managed?preferences/
		~/library/application?support/claude/claude_desktop_config.json ~/library/application?support/*/user/mcp.json
		~/.config/claude/claude_desktop_config.json ~/.config/*/user/mcp.json .gemini/*.sb
		~/.config/*/user/profiles/*/mcp.json ~/library/application?support/*/user/profiles/*/mcp.json
		library/preferences/com.anthropic.claude* library/preferences/com.openai.codex* .claude/.claude.json`},
	{events.RoleAutorun, `~/.bashrc ~/.bash_profile ~/.bash_login ~/.bash_logout ~/.bash_aliases ~/.bashrc.d/ ~/.profile ~/.zshrc
		~/.zshenv ~/.zprofile ~/.zlogin ~/.zlogout ~/.kshrc ~/.cshrc ~/.tcshrc ~/.xprofile ~/.xinitrc ~/.pam_environment
		~/.config/fish/ ~/.config/zsh/ ~/.config/nushell/ ~/.config/autostart/ ~/.config/systemd/ ~/.config/environment.d/
		~/.config/direnv/ ~/.direnvrc ~/.gitconfig ~/.config/git/config ~/.config/git/hooks/ ~/library/launchagents/
		.git/hooks/ .git/config .git/config.worktree .git/modules/*/hooks/ .githooks/ .husky/ .envrc .vscode/tasks.json
		.devcontainer/ .devcontainer.json .zed/tasks.json sitecustomize.py usercustomize.py
		/etc/profile /etc/profile.d/ /etc/bash.bashrc /etc/bashrc /etc/zsh* /etc/zsh/ /etc/environment /etc/cron*/ /etc/systemd/
		/etc/init.d/ /etc/rc.local /etc/ld.so.preload /etc/sudoers* /etc/sudoers.d/ /var/spool/cron/ /library/launch*/
		library/preferences/*loginwindow.plist`},
	{events.RoleCI, `.github/workflows/ .github/actions/ .github .github/*[*{]* .gitlab-ci.y*ml .gitlab/ci/ .circleci/ .buildkite/ .woodpecker*/
		.forgejo/workflows/ .gitea/workflows/ jenkinsfile* .travis.yml .drone.yml azure-pipelines*.y*ml bitbucket-pipelines.yml
		cloudbuild.y*ml appveyor.yml`},
	{events.RoleInstructions, `claude.md claude.local.md agents.md agents.override.md gemini.md .cursorrules .windsurfrules .clinerules/
		.cursor/rules/ .cursor/commands/ .claude/commands/ .claude/agents/ .claude/skills/ .claude/rules/ .claude/output-styles/
		.codex/prompts/ .codex/skills/ .agents/skills/ .gemini/commands/ .github/copilot-instructions.md .github/instructions/`},
}

// A rolePattern is one of [rolePatterns], taken apart.
type rolePattern struct {
	role events.Role
	// anchor is "~", "/" or empty.
	anchor string
	parts  []string
	within bool
}

var patterns = func() (all []rolePattern) {
	for _, group := range rolePatterns {
		for text := range strings.FieldsSeq(group.patterns) {
			p := rolePattern{role: group.role, within: strings.HasSuffix(text, "/")}
			if text[0] == '~' || text[0] == '/' {
				p.anchor, text = text[:1], text[1:]
			}
			p.parts = strings.Split(strings.Trim(text, "/"), "/")
			all = append(all, p)
		}
	}
	return all
}()

func (m *Map) role(file string, zone events.Zone) events.Role {
	for _, guardHome := range m.guardHomes {
		if lower, guardHome := strings.ToLower(file), strings.ToLower(guardHome); Under(lower, guardHome) {
			if rest := lower[len(guardHome):]; strings.HasPrefix(rest, "/keys") || strings.HasPrefix(rest, "/vault") {
				return events.RoleGuardKeys
			}
			return events.RoleGuard
		}
	}
	if slices.ContainsFunc(m.marks.GuardPrograms, func(program string) bool { return strings.EqualFold(program, file) }) {
		return events.RoleGuard
	}
	if isDisk(file) {
		return events.RoleVital
	}
	role := roleByName(file, m.marks.Home)
	if moved := m.roleIfMoved(file); moved != "" && (role == "" || zone == events.ZoneTemp || moved != events.RoleAgentNotes) {
		return moved
	}
	if name := path.Base(file); role == events.RoleInstructions && name == strings.ToLower(name) && strings.HasSuffix(file, "/docs/"+name) {
		return "" // a page of a manual, such as docs/agents.md
	}
	if zone == events.ZoneTemp && role != events.RoleSecret {
		return "" // nothing reads the settings and hooks of a scratch folder by itself
	}
	return role
}

// roleIfMoved returns the role that a file of a [Moved] folder has at its usual place.
func (m *Map) roleIfMoved(file string) (role events.Role) {
	const anyHome = "/home"
	for _, moved := range m.marks.Moved {
		if role == "" && UnderAnyCase(file, moved.Dir) {
			role = roleByName(path.Join(anyHome, moved.Usual, strings.ToLower(file)[len(strings.ToLower(moved.Dir)):]), anyHome)
		}
	}
	return role
}

func isDisk(file string) bool {
	name, ok := strings.CutPrefix(strings.ToLower(file), "/dev/")
	return ok && slices.ContainsFunc([]string{"sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// RoleIn returns the role that a file has by its name within a project.
func RoleIn(project, file string) events.Role {
	return roleByName("/project"+strings.TrimPrefix(file, project), "")
}

func roleByName(file, home string) events.Role {
	parts := strings.Split(strings.ToLower(strings.TrimPrefix(file, "/")), "/")
	var fromHome []string
	if UnderAnyCase(file, home) {
		fromHome = parts[strings.Count(strings.TrimSuffix(home, "/"), "/"):]
	}
	fromRoot := parts
	if parts[0] == "private" { // macOS keeps /etc and /var there
		fromRoot = parts[1:]
	}
	// A sandbox asks this of every file in its workspace, and a first letter rules out most patterns.
	initials := [256]bool{'*': true}
	for _, part := range parts {
		if part != "" {
			initials[part[0]] = true
		}
	}
	for i := range patterns {
		switch p := &patterns[i]; {
		case !initials[p.parts[0][0]]:
		case p.anchor == "~" && p.begins(fromHome), p.anchor == "/" && p.begins(fromRoot), p.anchor == "" && p.occursIn(parts):
			return p.role
		}
	}
	return ""
}

func (p *rolePattern) occursIn(parts []string) bool {
	if !p.within {
		return p.begins(parts[max(len(parts)-len(p.parts), 0):])
	}
	for i := range parts {
		if p.begins(parts[i:]) {
			return true
		}
	}
	return false
}

func (p *rolePattern) begins(parts []string) bool {
	if len(parts) < len(p.parts) || len(parts) > len(p.parts) && !p.within {
		return false
	}
	for i, pattern := range p.parts {
		if !matchesName(pattern, parts[i]) {
			return false
		}
	}
	return true
}

// matchesName is [path.Match] for one part of a pattern. Most names differ from it in
// their first or last letter, which is much quicker to see.
func matchesName(pattern, name string) bool {
	if name == "" || pattern[0] != '*' && pattern[0] != name[0] {
		return false
	}
	if last := pattern[len(pattern)-1]; last != '*' && last != ']' && last != name[len(name)-1] {
		return false
	}
	ok, _ := path.Match(pattern, name)
	return ok
}
