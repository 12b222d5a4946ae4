package managers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
	"github.com/fwlog/fwlog/internal/sys/regular"
)

// A source says how one manager tells of its registries.
type source struct {
	program string
	// questions are the arguments that make it print them. Its versions differ, so
	// one answer is enough.
	questions []string
	// files hold them, for a manager that cannot be asked.
	files func(Person) []string
	// lines picks those that name registries, if not all do.
	lines *lazyregexp.Regexp
	// usual is the registry that the manager uses without saying so, unless its
	// settings match replaced.
	usual    string
	replaced *lazyregexp.Regexp
}

var (
	nodeRegistry = lazyregexp.New(`^\s*"?(@[^:\s]+:)?registry"?\s*[=:]`)
	condaChannel = lazyregexp.New(`/noarch",?\s*$`)
	uncommented  = lazyregexp.New(`^\s*[^#\s]`)
)

var sources = []source{
	// "npm config get" refuses an address that holds a password.
	{program: "npm", questions: []string{"config list --long"}, lines: nodeRegistry},
	{program: "pnpm", questions: []string{"config list"}, lines: nodeRegistry},
	{program: "pnpm", questions: []string{"config get registry"}},
	{program: "yarn", questions: []string{"config get registry", "config get npmRegistryServer", "config get npmScopes --json"}},
	{program: "bun", files: func(p Person) []string { return []string{p.bunSettings()} }, lines: uncommented},
	{program: "go", questions: []string{"env GOPROXY GOSUMDB"}},
	{
		program: "pip", questions: []string{"config list"}, lines: lazyregexp.New(`\.(extra-)?index-url=`),
		usual: "pypi.org", replaced: lazyregexp.New(`\.index-url=`),
	},
	{program: "uv", questions: []string{"pip compile --emit-index-url --no-header --offline --no-cache -"}},
	{
		program: "cargo", files: Person.cargoSettings, lines: lazyregexp.New(`\b(registry|index)\s*=`),
		usual: "index.crates.io", replaced: lazyregexp.New(`(?m)^[^#\n]*\breplace-with\s*=`),
	},
	{program: "gem", questions: []string{"sources --list"}},
	{program: "apt-get", questions: []string{"indextargets --no-release-info --format $(REPO_URI)"}},
	{program: "conda", questions: []string{"info --json"}, lines: condaChannel},
	{program: "mamba", questions: []string{"info --json"}, lines: condaChannel},
	{program: "micromamba", questions: []string{"info --json"}, lines: condaChannel},
}

// downloadHosts serve the files that a registry's index points to.
var downloadHosts = map[string]string{
	"pypi.org": "files.pythonhosted.org", "index.crates.io": "static.crates.io", "rubygems.org": "index.rubygems.org",
}

// Registries asks each manager that is installed where it gets packages. The error
// names those that did not answer, and the rest are returned with it.
func (p Person) Registries(ctx context.Context) ([]events.Registry, error) {
	answers, errs := make([]string, len(sources)), make([]error, len(sources))
	var asking sync.WaitGroup
	for i, s := range sources {
		if p.has(s.program) {
			asking.Go(func() { answers[i], errs[i] = p.consult(ctx, s) })
		}
	}
	asking.Wait()

	var registries []events.Registry
	for i, s := range sources {
		if !p.has(s.program) || errs[i] != nil {
			continue
		}
		for _, host := range s.hostsIn(answers[i]) {
			if r := (events.Registry{Manager: s.program, Host: host}); !slices.Contains(registries, r) {
				registries = append(registries, r)
			}
		}
	}
	return registries, errors.Join(errs...)
}

func (p Person) consult(ctx context.Context, s source) (answer string, err error) {
	if s.files != nil {
		for _, file := range s.files(p) {
			text, err := regular.ReadText(file, maxAnswer)
			if err != nil {
				return "", fmt.Errorf("cannot read %s's settings: %w", s.program, err)
			}
			answer += text + "\n"
		}
		return answer, nil
	}
	answered := false
	for _, question := range s.questions {
		var out string
		if out, err = p.ask(ctx, s.program, strings.Fields(question)...); err == nil {
			answer, answered = answer+out+"\n", true
		}
	}
	if !answered {
		return "", err
	}
	return answer, nil
}

var (
	// webAddress matches an address up to the end of its host and port.
	webAddress = lazyregexp.New(`(?i)https?://(?:[^/\s"]*@)?[\w.:\[\]-]+`)
	// checksumServer matches Go's GOSUMDB where that is a name, with or without its key.
	checksumServer = lazyregexp.New(`^([\w-]+(?:\.[\w-]+)+)(?:\+\S+)?\s*$`)
)

// hostsIn returns only the hosts, so that no user, password or token in a path is kept.
func (s source) hostsIn(answer string) (hosts []string) {
	var addresses []string
	if s.usual != "" && !s.replaced.MatchString(answer) {
		addresses = append(addresses, s.usual)
	}
	for line := range strings.Lines(answer) {
		if s.lines == nil || s.lines.MatchString(line) && uncommented.MatchString(line) {
			addresses = append(addresses, webAddress.FindAllString(line, -1)...)
		}
		if name := checksumServer.FindStringSubmatch(line); name != nil && s.program == "go" {
			addresses = append(addresses, name[1])
		}
	}
	for _, address := range addresses {
		if host, ok := effect.Host(address); ok {
			hosts = append(hosts, host)
			if downloads := downloadHosts[host]; downloads != "" {
				hosts = append(hosts, downloads)
			}
		}
	}
	return hosts
}
