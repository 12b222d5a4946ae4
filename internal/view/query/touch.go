package query

import (
	"bytes"
	"iter"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
)

// touched lists what an event involved.
type touched struct {
	paths, hosts, secrets []string
	// trees are folders that were written or deleted as a whole.
	trees []string
}

func touches(detail events.Detail) touched {
	var t touched
	switch d := detail.(type) {
	case *events.Decision:
		for _, effect := range d.Effects {
			t.addEffect(effect)
		}
		for _, leak := range d.Leaks {
			add(&t.secrets, leak.Ref, leak.Kind)
			add(&t.paths, leak.Decoy)
		}
	case *events.Result:
		add(&t.paths, d.Decoys...)
		for _, mark := range d.Marks {
			add(&t.paths, mark.Path)
		}
		for _, secret := range d.Secrets {
			add(&t.secrets, secret.Kind)
		}
	case *events.Prompt:
		t.hosts = d.Hosts
	case *events.DecoyPlant:
		add(&t.paths, d.Path)
	case *events.DecoyRemove:
		add(&t.paths, d.Path)
	case *events.SandboxBlocked:
		for _, write := range d.Writes {
			add(&t.paths, write.Path)
		}
	case *events.SandboxExit:
		add(&t.paths, d.Appeared...)
	case *events.ConfigChange:
		add(&t.paths, d.Path)
	case *events.RepoPolicy:
		add(&t.paths, d.Path)
	case *events.Install:
		add(&t.paths, d.Path)
	case *events.Uninstall:
		add(&t.paths, d.Path)
	case *events.VaultPut:
		add(&t.secrets, d.Ref)
	case *events.VaultRemove:
		add(&t.secrets, vaultRef(d.Name))
	case *events.VaultAllow:
		t.addUse(d.Process, d.Host, vaultRef(d.Name))
	case *events.VaultConfirm:
		t.addUse(d.Process, d.Host, vaultRef(d.Name))
	case *events.VaultProvision:
		t.addUse(d.Process, d.Host, vaultRef(d.Name))
	case *events.VaultForget:
		add(&t.secrets, d.Ref)
	case *events.VaultReveal:
		add(&t.secrets, d.Refs...)
	case *events.VaultRevoke:
		t.addUse(d.Process, d.Host, vaultRef(d.Name))
	case *events.VaultUse:
		t.addUse(d.Process, d.Host, d.Refs...)
	}
	return t
}

func (t *touched) addEffect(e events.Effect) {
	add(&t.paths, e.Path, e.From)
	add(&t.hosts, e.Host)
	if e.Path != "" && e.Has(events.TraitRecursive) && (e.Kind == events.EffectWrite || e.Kind == events.EffectDelete) {
		add(&t.trees, e.Path)
	}
	if e.Channel == events.ChannelGit || e.Channel == events.ChannelForge {
		host, _, _ := strings.Cut(e.Target, "/")
		add(&t.hosts, host)
	}
	switch {
	case e.Kind == events.EffectUseSecret:
		add(&t.secrets, e.Target)
	case e.Kind == events.EffectReadCredential:
		add(&t.secrets, e.By)
	case e.Role == events.RoleSecret, e.Role == events.RoleCredentials, e.Role == events.RoleGuardKeys:
		add(&t.secrets, e.Path)
	}
}

func (t *touched) addUse(program, host string, refs ...string) {
	add(&t.paths, program)
	add(&t.hosts, host)
	add(&t.secrets, refs...)
}

func add(list *[]string, values ...string) {
	for _, value := range values {
		if value != "" {
			*list = append(*list, value)
		}
	}
}

func vaultRef(name string) string { return "vault://" + name }

// unsearched are the members that hold digests, keys or fwlog's own vocabulary,
// in which a short search would match by chance.
var unsearched = map[string]bool{
	"id": true, "time": true, "detail": true, "prev": true, "policy": true, "seal": true, "seal_key": true,
	"approver": true, "signature": true, "salt": true, "action": true, "digest": true, "print": true, "list": true,
	"hash": true, "repo_policy": true, "kind": true, "zone": true, "traits": true, "channel": true, "dir": true,
}

// holdsText reports whether one of the [searchedTexts] contains lower.
func holdsText(stored []byte, lower string) bool {
	for text := range searchedTexts(stored) {
		if strings.Contains(text, lower) {
			return true
		}
	}
	return false
}

// searchedTexts yields the string values in the stored JSON, in lower case. It works
// on the stored form so that it covers types that we do not know.
func searchedTexts(stored []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(stored))
		for {
			token, err := dec.ReadToken()
			if err != nil {
				return
			}
			if token.Kind() != '"' {
				continue
			}
			text := token.String()
			if container, length := dec.StackIndex(dec.StackDepth()); container == '{' && length%2 == 1 {
				if unsearched[text] && dec.SkipValue() != nil {
					return
				}
			} else if !yield(strings.ToLower(text)) {
				return
			}
		}
	}
}
