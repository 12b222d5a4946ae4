package policy

import (
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestLearntRegistries(t *testing.T) {
	t.Parallel()
	restore := func(host string) events.Effect {
		return events.Effect{Kind: events.EffectFetch, By: "npm install", Channel: events.ChannelPackage, Host: host}
	}
	learn := func(w *world, registries ...events.Registry) *world {
		w.add(events.Leaf{}, &events.Registries{Registries: registries})
		return w
	}
	npm, golang := events.Registry{Manager: "npm", Host: "npm.example"}, events.Registry{Manager: "go", Host: "go.example:8443"}
	const asks = "ask " + RuleFetch

	w := newWorld(t, "").want("allow", restore("npm.example")).untrusted().want(asks, restore("npm.example"))
	learn(w, npm, golang).want("allow", restore("npm.example"), get("npm.example"), get("go.example:8443"))
	w.want(asks, restore("go.example")).want(asks, restore("sub.npm.example")).want("ask "+RuleSend, post("npm.example", 1))
	learn(w, golang).want(asks, restore("npm.example"))

	learn(newWorld(t, "[hosts]\ndefaults = false"), npm).untrusted().want("allow", restore("npm.example")).want(asks, get("npm.example"))
	learn(newWorld(t, "[hosts]\ndeny = ['npm.example']"), npm).want("deny "+RuleDeniedHost, restore("npm.example"))

	w = learn(newWorld(t, ""), npm, golang)
	w.facts.Leaks = []events.Leak{{Seen: 1, Kind: "npm-token"}}
	w.want("allow", get("npm.example")).want("ask "+RuleSecretLeak, get("go.example:8443"))
	w.facts.Leaks = []events.Leak{{Seen: 1, Kind: "github-token"}}
	w.want("ask "+RuleSecretLeak, get("npm.example"))
}
