package policy

import (
	"slices"

	"github.com/fwlog/fwlog/events"
)

// RegistryHosts returns the registries' hosts in order, each once.
func RegistryHosts(registries []events.Registry) []string {
	hosts := make([]string, len(registries))
	for i, r := range registries {
		hosts[i] = r.Host
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// isRegistry reports whether one of the person's package managers is set to use host.
func (j *judgement) isRegistry(host string) bool {
	return slices.ContainsFunc(j.state.Registries, func(r events.Registry) bool { return r.Host == host })
}

// isTokenOfRegistry reports whether a secret of this kind belongs at host. An npm
// token does not say which registry issued it, so it belongs at those of Node's managers.
func (j *judgement) isTokenOfRegistry(kind, host string) bool {
	return kind == "npm-token" && slices.ContainsFunc(j.state.Registries, func(r events.Registry) bool {
		return r.Host == host && slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, r.Manager)
	})
}
