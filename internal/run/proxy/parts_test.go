package proxy

import (
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheAuthorityVouchesOnlyForItsHosts(t *testing.T) {
	t.Parallel()
	for _, own := range []string{"api.example", "192.0.2.1", "2001:db8::1"} {
		a, err := newAuthority([]string{own})
		if err != nil {
			t.Fatal(err)
		}
		roots := x509.NewCertPool()
		roots.AddCert(a.cert)
		for _, name := range []string{own, "other.example", "192.0.2.2", "2001:db8::2"} {
			issued, err := a.certificate(name)
			if err != nil {
				t.Fatal(err)
			}
			leaf, _ := x509.ParseCertificate(issued.Certificate[0])
			if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots}); (err == nil) != (name == own) {
				t.Errorf("the authority for %s, on %s: %v", own, name, err)
			}
		}
	}
}

func TestHosts(t *testing.T) {
	t.Parallel()
	configured := t.TempDir()
	for name, text := range map[string]string{
		"settings.json": "\ufeff{\"env\": {\"ANTHROPIC_BASE_URL\": \"https://gateway.example/v1\"}}\r\n",
		"config.toml":   "\ufeffmodel_provider = 'a'\r\n[model_providers.a]\r\nbase_url = 'https://a.example/v1'\r\n[model_providers.b]\r\nbase_url = 'http://localhost:11434/v1'\r\n",
	} {
		if err := os.WriteFile(filepath.Join(configured, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ command, variable, origin, allow, want string }{
		{command: "make", want: "[] []"},
		{command: "claude", want: "[{api.anthropic.com model} {platform.claude.com login}] []"},
		{command: "claude", variable: "ANTHROPIC_BASE_URL=http://127.0.0.1:4000", want: "[{127.0.0.1:4000 model} {platform.claude.com login}] [4000]"},
		{command: "claude", variable: "CLAUDE_CONFIG_DIR=" + configured, want: "[{gateway.example model} {platform.claude.com login}] []"},
		{command: "codex", variable: "CODEX_HOME=" + configured, want: "[{a.example model} {auth.openai.com login}] []"},
		{command: "codex exec -c model_provider=b", variable: "CODEX_HOME=" + configured, want: "[{localhost:11434 model} {auth.openai.com login}] [11434]"},
		{command: `codex -c model_provider="c" -c model_providers.c={base_url="https://c.example"}`, want: "[{c.example model} {auth.openai.com login}] []"},
		{command: "make", origin: "git@Git.example:team/app.git", want: "[{git.example:22 origin}] []"},
		{command: "make", origin: "ssh://git@git.example:2222/app", want: "[{git.example:2222 origin}] []"},
		{command: "make", origin: "git://git.example/app", want: "[{git.example:9418 origin}] []"},
		{command: "make", origin: "https://me:token@git.example/app", want: "[{git.example origin}] []"},
		{command: "make", origin: "git@localhost:team/app.git", want: "[{localhost:22 origin}] []"},
		{command: "make", origin: "git://localhost/app", want: "[{localhost:9418 origin}] [9418]"},
		{command: "make", allow: "localhost:22", want: "[{localhost:22 flag}] [22]"},
		{command: "make", origin: "../a:b", want: "[] []"},
		{command: "make", origin: "file:///srv/app", want: "[] []"},
		{command: "make", allow: " HTTPS://Docs.Example/ ", want: "[{docs.example flag}] []"},
		{command: "make", allow: "[::1]:5432", want: "[{[::1]:5432 flag}] [5432]"},
		{command: "make", allow: "a.example,b.example", want: `--allow-host "a.example,b.example": want one host`},
	} {
		var allowed []string
		if c.allow != "" {
			allowed = []string{c.allow}
		}
		hosts, err := Hosts(strings.Fields(c.command), []string{"HOME=" + t.TempDir(), c.variable}, c.origin, allowed)
		p := Proxy{config: Config{Hosts: hosts}}
		p.findLocal(nil)
		got := fmt.Sprint(hosts, p.LocalPorts())
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

// What is dialled must be what was judged, however a program spells it.
func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"a.example:443", "A.Example.:80", "[::ffff:10.0.0.1]:22", "0x7f.1:8080", "a@b.example:1", "a.example/x:443", "bücher.example:443"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, authority string) {
		to, err := parseTarget(authority, 0)
		if err != nil {
			return
		}
		judged, err := parseTarget(to.host(), to.port)
		if name, _, splitErr := net.SplitHostPort(to.address()); err != nil || splitErr != nil || judged != to || name != to.name {
			t.Errorf("%q is dialled as %+v and judged as %+v (%v)", authority, to, judged, err)
		}
	})
}
