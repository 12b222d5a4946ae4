package managers

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestCooldown(t *testing.T) {
	for _, tc := range []struct{ program, version, file, before, after string }{
		{"npm", "12.2.3", ".npmrc", "; mine\r\nfund=false\r\n\r\n", "; mine\r\nfund=false\r\nmin-release-age=3\r\n\r\n"},
		{"pnpm", "10.16.1", "xdg/pnpm/rc", "", "minimum-release-age=4320\n"},
		{"pnpm", "12.31.0", "xdg/pnpm/config.yaml", "x:\n  minimumReleaseAge: 1\n", "x:\n  minimumReleaseAge: 1\nminimumReleaseAge: 4320\n"},
		{"yarn", "4.19.0", ".yarnrc.yml", "\ufeffa: b\n", "\ufeffa: b\nnpmMinimalAgeGate: 4320\n"},
		{"bun", "1.5.0", "xdg/.bunfig.toml", "[install]\nexact = true # mine\n[test]\n", "[install]\nexact = true # mine\nminimumReleaseAge = 259200\n[test]\n"},
		{"pip", "pip 26.2 from /lib/python3.14", "xdg/pip/pip.conf", "[global]\na =\n  b\n\n[list]\n", "[global]\na =\n  b\nuploaded-prior-to=P3D\n\n[list]\n"},
		{"uv", "uv 0.12.21 (x86_64)", "xdg/uv/uv.toml", "[[index]]\nname = 'co'\n", "exclude-newer = \"P3D\"\n[[index]]\nname = 'co'\n"},
		{"poetry", "Poetry (version 2.5.1)", "xdg/pypoetry/config.toml", "", "[solver]\nmin-release-age = 3\n"},
		{"bundle", "4.0.16", ".bundle/config", "---\n", "---\nBUNDLE_COOLDOWN: \"3\"\n"},
	} {
		p := personWith(t, tc.program, tc.version)
		file := filepath.Join(p.Home, tc.file)
		write(t, file, tc.before)
		set := func(days int) (changed bool, content string) {
			c := p.Cooldowns(t.Context(), days)[0]
			saved, err := []byte(nil), errors.Join(c.Err, c.Plan.Apply())
			if err == nil {
				saved, err = os.ReadFile(file)
			}
			if err != nil {
				t.Fatalf("%s: %v", tc.program, err)
			}
			return len(c.Plan) > 0, string(saved)
		}
		set(7)
		if _, got := set(3); got != tc.after {
			t.Errorf("%s: got %q, want %q", tc.program, got, tc.after)
		}
		if changed, _ := set(3); changed {
			t.Errorf("%s: setting it again changes the file", tc.program)
		}
		if _, got := set(0); got != tc.before {
			t.Errorf("%s: off left %q, want %q", tc.program, got, tc.before)
		}
	}
}

// personWith has one manager, which only tells its version.
func personWith(t *testing.T, program, version string) Person {
	p := newPerson(t)
	p.Env = append(p.Env, "XDG_CONFIG_HOME="+filepath.Join(p.Home, "xdg"))
	write(t, filepath.Join(p.Home, "bin", program), "#!/bin/sh\necho '"+version+"'\n")
	return p
}

func TestCooldownLeavesAlone(t *testing.T) {
	if c := personWith(t, "npm", "11.9.0").Cooldowns(t.Context(), 3)[0]; !errors.Is(c.Err, TooOldError{"11.9.0", "11.10.0"}) || c.Plan != nil {
		t.Errorf("an old npm: %+v", c)
	}
	for _, content := range []string{"{a: b}\n", "a: [\n", "npmMinimalAgeGate:\n  3d\n"} {
		p := personWith(t, "yarn", "4.10.0")
		write(t, filepath.Join(p.Home, ".yarnrc.yml"), content)
		if c := p.Cooldowns(t.Context(), 3)[0]; c.Err == nil {
			t.Errorf("%q would become:\n%s", content, c.Plan.Diff())
		}
	}
}
