package sandbox

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/daemon/wire"
	"github.com/fwlog/fwlog/internal/judge/redact"
)

// desktop are the variables that lead to services of the person's session, which are out of reach.
var desktop = []string{"DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "GPG_AGENT_INFO", "SSH_AGENT_PID"}

// filterEnviron withholds the variables that hold a secret, or lead where the program
// cannot go. The rest pass, since builds depend on any number of them.
func (p *Plan) filterEnviron() {
	for _, variable := range p.request.Environ {
		name, value, _ := strings.Cut(variable, "=")
		if !p.withholds(name, value) {
			p.kept = append(p.kept, variable)
			continue
		}
		p.Withheld = append(p.Withheld, name)
		if strings.HasPrefix(name, "GIT_CONFIG_VALUE_") {
			p.kept = append(p.kept, name+"=") // git would refuse to start without it
		}
	}
	slices.Sort(p.Withheld)
	p.Withheld = slices.Compact(p.Withheld)
}

func (p *Plan) withholds(name, value string) bool {
	if socket := socketOf(name + "=" + value); socket != "" {
		return !slices.Contains(p.named, socket)
	}
	namesSecret := redact.NamesSecret(name) && !strings.HasPrefix(name, "GIT_CONFIG_KEY_")
	// A path can look like a token, and a program is lost without these.
	isPath := slices.Contains([]string{"PATH", "HOME", "PWD"}, name)
	return namesSecret || !isPath && redact.Text(value) != value ||
		slices.Contains(desktop, name) || strings.HasSuffix(strings.ToLower(name), "_proxy")
}

// environ returns the program's variables, given its temporary folder. Of those that
// have one name, the last of extra counts.
func (p *Plan) environ(run, temp string, extra []string) []string {
	all := slices.Concat(p.kept, p.temporaryCaches(temp), []string{"TMPDIR=" + temp, wire.RunVariable + "=" + run}, extra)
	seen := map[string]bool{}
	var environ []string
	for _, variable := range slices.Backward(all) {
		if name, _, _ := strings.Cut(variable, "="); !seen[name] {
			seen[name], environ = true, append(environ, variable)
		}
	}
	slices.Reverse(environ)
	return environ
}
