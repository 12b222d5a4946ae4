package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// holeInPort matches an address whose host is known, though its port is not.
var holeInPort = lazyregexp.New(`^((?:\w+://)?[\w.-]+:)\d*` + shell.Hole + `([/?]|$)`)

// requestTo returns a fetch from an address, as far as the address tells.
func requestTo(url shell.Value) events.Effect {
	e := events.Effect{Kind: events.EffectFetch}
	text := url.Text
	if !url.Known() {
		text = holeInPort.ReplaceAllString(text, "${1}1${2}")
	}
	addr, ok := parseAddress(text)
	// Browsers take a backslash for a slash and curl does not, so they differ on the host.
	if !ok || strings.Contains(addr.user, `\`) {
		e.Bytes, e.Traits = int64(len(text)), []events.Trait{events.TraitUnresolved, events.TraitCarriesData}
		return e
	}
	rest, _, _ := strings.Cut(addr.rest, "#")
	e.Host, e.Network, e.Bytes = addr.host(), addr.network(), int64(len(rest)+len(addr.user))
	e.Traits = traits(when(addr.user != "" || couldHoldData(rest), events.TraitCarriesData), when(listed("http ws ftp", addr.scheme), events.TraitPlain))
	return e
}

// minEncoded is the length from which a part of a path may be encoded data.
const minEncoded = 20

// couldHoldData reports whether a path and query are more than the name of a page.
func couldHoldData(rest string) bool {
	file, query, _ := strings.Cut(rest, "?")
	if query != "" || strings.ContainsAny(file, shell.Hole+"%=") {
		return true
	}
	for part := range strings.FieldsFuncSeq(file, func(r rune) bool { return !isAlnum(r) }) {
		commit := len(part) == 40 && strings.Trim(part, "0123456789abcdef") == ""
		if len(part) >= minEncoded && strings.ContainsAny(part, "0123456789") && !commit {
			return true
		}
	}
	return false
}

// request notes a fetch or a send, whose answer is the command's output.
func (c *command) request(e events.Effect) {
	if e.Network == events.NetworkLoopback {
		c.label(labelVeiled)
	} else {
		c.label(labelFetched)
	}
	c.emit(e)
}

// fetchPage notes a plain request for an address.
func (c *command) fetchPage(url shell.Value, channel events.Channel) {
	if file, local := localFile(url); local {
		c.read(file)
		return
	}
	e := requestTo(url)
	e.Channel, e.Traits = channel, traits(append(e.Traits, when(c.past().Listed(url.Text), events.TraitListed))...)
	c.upload(url)
	c.request(e)
}

// touchesHost notes a request that matters only if its host is denied.
func (c *command) touchesHost(url shell.Value) {
	if e := requestTo(url); strings.Contains(e.Host, ".") {
		c.emit(events.Effect{Kind: events.EffectFetch, Host: e.Host, Network: e.Network, Traits: []events.Trait{events.TraitConfigured}})
	}
}

func localFile(url shell.Value) (shell.Value, bool) {
	const scheme = "file://"
	if len(url.Text) < len(scheme) || !strings.EqualFold(url.Text[:len(scheme)], scheme) {
		return url, false
	}
	return url.With(strings.TrimPrefix(url.Text[len(scheme):], "localhost")), true
}

// connect notes a raw connection, which is handed the command's input.
func (c *command) connect(kind events.EffectKind, host shell.Value, payload ...shell.Value) {
	c.request(c.connection(kind, host, payload...))
}

func (c *command) connection(kind events.EffectKind, host shell.Value, payload ...shell.Value) events.Effect {
	e := requestTo(host)
	e.Kind, e.Channel = kind, events.ChannelRemote
	e.Bytes = c.upload(shell.Join(slices.Concat(payload, []shell.Value{c.input(), host.With("")}), ""))
	return e
}
