package effect

import (
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// httpClients are curl and its kin.
var httpClients = []program{
	{names: "curl", does: curl, helpsLate: true, valued: curlValued, spelling: curlSpelling},
	{names: "wget", does: wget, helpsLate: true, valued: `-O -o -a -P -i -e -t -T -U -w -l -A -R --output-document --directory-prefix --input-file --header
		--post-data --post-file --body-data --body-file --method --user-agent --tries --timeout --user --password --referer
		--http-user --http-password --connect-timeout --read-timeout --dns-timeout --waitretry --max-redirect --limit-rate --compression
		--progress --ca-certificate --ca-directory --certificate --private-key`},
	{names: "http https xh xhs curlie", valued: "-a -o -A --auth --output --raw --timeout --print -p --session", does: httpie},
	{names: "aria2c axel", valued: "-o -d -x -s -n", does: func(c *command) {
		c.transact(c.operands, exchange{})
		c.saveAs(c.value("-d"), c.value("-o"), c.operands)
	}},
	{names: "lynx w3m links elinks", does: func(c *command) { c.transact(c.operands, exchange{}) }},
	{names: "websocat wscat grpcurl", valued: "-c -d -H -x", does: func(c *command) {
		c.transact([]shell.Value{orDefault(c.value("-c"), c.operand(0).Text)}, exchange{method: "POST", body: append(c.values("-d -x"), c.input())})
	}},
}

// An exchange is what goes with each address of an HTTP client.
type exchange struct {
	method string
	body   []shell.Value
	// extras are headers and other data that leave a GET a GET.
	extras []shell.Value
	// detour is set when the address does not say where the request goes.
	detour bool
}

func isRead(method string) bool {
	return method == "" || listed("GET HEAD OPTIONS", strings.ToUpper(method))
}

// plainHeaders say nothing but what the client wants back.
const plainHeaders = "accept: accept-encoding: content-type: cache-control: x-github-api-version: user-agent:mozilla mozilla/"

func (c *command) transact(urls []shell.Value, x exchange) {
	sends := len(x.body) > 0 || !isRead(x.method)
	carries := slices.ContainsFunc(x.extras, func(v shell.Value) bool {
		return !v.Known() || !hasAnyPrefix(strings.ToLower(strings.ReplaceAll(v.Text, " ", "")), plainHeaders)
	})
	payload := shell.Join(slices.Concat(x.body, x.extras), "")
	for _, url := range urls {
		if file, local := localFile(url); local && sends {
			c.modify(file)
			continue
		} else if local {
			c.read(file)
			continue
		}
		e := requestTo(url)
		if x.detour && e.Network != events.NetworkMetadata {
			c.touchesHost(url)
			e = requestTo(shell.Unknown(nil))
		}
		if e.Channel = events.ChannelHTTP; sends {
			e.Kind = events.EffectSend
		}
		if e.Host != "" && !strings.Contains(url.Text, "://") {
			e.Traits = append(e.Traits, events.TraitPlain)
		}
		if carries && !e.Has(events.TraitCarriesData) {
			e.Traits = append(e.Traits, events.TraitCarriesData)
		}
		if !sends && !carries && !x.detour && c.past().Listed(url.Text) {
			e.Traits = append(e.Traits, events.TraitListed)
		}
		if variable := variableOf(url); e.Host == "" && variable != "" && !x.detour && strings.HasPrefix(url.Text, shell.Hole+"/") {
			e.Scope = "the service in $" + variable
		}
		e.Bytes += c.upload(shell.Join([]shell.Value{payload, url.With("")}, ""))
		c.request(e)
		c.checkDeletion(e, x.method, url.Text, shell.Join(x.body, " ").Text)
		if e.Network != events.NetworkLoopback {
			c.throughProxies(e)
		}
	}
}

// throughProxies notes that a request also reaches the proxies that the command sets.
func (c *command) throughProxies(e events.Effect) {
	proxies := c.values(curlProxy)
	for name := range strings.FieldsSeq("http_proxy https_proxy HTTPS_PROXY all_proxy ALL_PROXY") {
		proxies = append(proxies, c.variable(name))
	}
	for _, proxy := range proxies {
		if proxy.Text != "" && (c.by == "curl" || !c.has("-x")) {
			via := requestTo(proxy)
			via.Kind, via.Channel, via.Bytes = e.Kind, e.Channel, e.Bytes
			c.emit(via)
		}
	}
}

// saveAs notes a download into dir, under name or else under those of its addresses.
func (c *command) saveAs(dir, name shell.Value, urls []shell.Value) {
	if c.chdir(dir); name.Text != "" {
		c.modify(name)
		return
	}
	for _, url := range urls {
		addr, _ := parseAddress(url.Text)
		file, _, _ := strings.Cut(addr.rest, "?")
		if file == "" || strings.HasSuffix(file, "/") || !url.Known() {
			file = someFile
		}
		c.modify(shell.Text(path.Base(file)))
	}
}

// orFile returns the content of the file that v names after one of the markers,
// or else v.
func (c *command) orFile(v shell.Value, markers ...string) shell.Value {
	for _, marker := range markers {
		if before, name, ok := strings.Cut(v.Text, marker); ok && name != "" && !strings.ContainsAny(before, "={ \"") {
			name, _, _ = strings.Cut(name, ";")
			return c.read(shell.Value{Text: c.withHome(name), Flow: v.Flow})
		}
	}
	return v
}

func wget(c *command) {
	x := exchange{
		method: c.value("--method").Text, body: c.values("--post-data --body-data"),
		extras: c.values("--header -U --user-agent --user --password --http-user --http-password --referer"), detour: c.has("-i --input-file -e"),
	}
	for _, file := range c.values("--post-file --body-file") {
		x.body = append(x.body, c.read(file))
	}
	urls := c.operands
	if c.has("-i --input-file") {
		urls = append(urls, shell.Unknown(nil))
	}
	c.transact(urls, x)
	switch dir := c.value("-P --directory-prefix"); {
	case c.has("--spider"):
	case c.has("-r -m --recursive --mirror"):
		c.fill(orDefault(dir, "."), "")
	default:
		c.saveAs(dir, c.value("-O --output-document"), urls)
	}
	c.settleAnswer(c.values("-O --output-document"), 1)
}

func httpie(c *command) {
	x, words := exchange{body: c.values("--raw"), extras: c.values("-a --auth")}, c.operands
	if len(words) > 1 && listed("GET HEAD OPTIONS POST PUT PATCH DELETE", strings.ToUpper(words[0].Text)) {
		x.method, words = words[0].Text, words[1:]
	}
	if len(words) == 0 {
		return
	}
	url := words[0]
	if strings.HasPrefix(url.Text, ":") {
		url.Text = "localhost" + strings.Replace(url.Text, ":/", "/", 1)
	}
	for _, item := range words[1:] {
		at := strings.IndexAny(item.Text, ":=@")
		if at >= 0 && (strings.HasPrefix(item.Text[at:], "==") || item.Text[at] == ':' && !strings.HasPrefix(item.Text[at:], ":=")) {
			x.extras = append(x.extras, item)
		} else {
			x.body = append(x.body, c.orFile(item, "=@", "@"))
		}
	}
	if c.stdin != nil {
		x.body = append(x.body, *c.stdin)
	}
	if c.transact([]shell.Value{url}, x); c.has("-d --download -o --output") {
		c.saveAs(shell.Value{}, c.value("-o --output"), words[:1])
	}
}
