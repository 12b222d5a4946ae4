package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// Each of curl's options that takes a value, by what becomes of that value. A
// test holds them against curl's own list.
const (
	curlData  = "-d --data --data-ascii --data-binary --data-raw --data-urlencode --json -F --form --form-string -Q --quote"
	curlProxy = "-x --proxy --proxy1.0 --preproxy --socks4 --socks4a --socks5 --socks5-hostname --doh-url --dns-servers --ipfs-gateway"
	// curlExtras go with the request, and leave a GET a GET.
	curlExtras = `-H --header -u --user -b --cookie -e --referer -A --user-agent --oauth2-bearer --url-query --request-target --variable
		--etag-compare --ftp-account --ftp-alternative-to-user --login-options --mail-auth --mail-from --mail-rcpt --proxy-header
		--proxy-tlsuser --sasl-authzid -t --telnet-option --tlsuser`
	// curlDetours can take a request to another place than its address says.
	curlDetours = "--resolve --connect-to -K --config --alt-svc"
	// curlRecords are files that it writes besides the download.
	curlRecords = "-D --dump-header -c --cookie-jar --trace --trace-ascii --stderr --etag-save --hsts --alt-svc --libcurl --ssl-sessions"

	curlValued = curlData + " " + curlProxy + " " + curlExtras + " " + curlDetours + " " + curlRecords + `
		-X --request -T --upload-file -o --output --output-dir --url -w --write-out --unix-socket --abstract-unix-socket
		--aws-sigv4 --cacert --capath -E --cert --cert-type --ciphers --connect-timeout -C --continue-at --create-file-mode --crlfile
		--curves --delegation --dns-interface --dns-ipv4-addr --dns-ipv6-addr --ech --egd-file --engine --expect100-timeout --ftp-method
		-P --ftp-port --ftp-ssl-ccc-mode --happy-eyeballs-timeout-ms --haproxy-clientip --hostpubmd5 --hostpubsha256 --interface --ip-tos
		--keepalive-cnt --keepalive-time --key --key-type --knownhosts --krb --limit-rate --local-port --max-filesize --max-redirs
		-m --max-time --netrc-file --noproxy --parallel-max --parallel-max-host --pass --pinnedpubkey --proto --proto-default --proto-redir
		--proxy-cacert --proxy-capath --proxy-cert --proxy-cert-type --proxy-ciphers --proxy-crlfile --proxy-key --proxy-key-type
		--proxy-pass --proxy-pinnedpubkey --proxy-service-name --proxy-tls13-ciphers --proxy-tlsauthtype --proxy-tlspassword
		-U --proxy-user --pubkey --random-file -r --range --rate --retry --retry-delay --retry-max-time --service-name --sigalgs
		--socks5-gssapi-service -Y --speed-limit -y --speed-time --tftp-blksize -z --time-cond --tls-max --tls13-ciphers --tlsauthtype
		--tlspassword --trace-config --upload-flags --vlan-priority`

	// curlSwitches take no value, though each begins the name of an option that does.
	curlSwitches = "--crlf --ftp-ssl --ftp-ssl-ccc --head --netrc --parallel --socks5-gssapi --ssl"
)

// curlSpelling returns the name of an option that takes a value, if word stands for
// one. Any can begin with "--expand-", and older versions take the first letters
// of a name, in either case.
func curlSpelling(word string) string {
	name, _, _ := strings.Cut(word, "=")
	rest, long := strings.CutPrefix(strings.ToLower(name), "--")
	begun := "--" + strings.TrimPrefix(rest, "expand-")
	if !long || listed(curlSwitches, begun) {
		return word
	}
	if listed(curlValued, begun) {
		return begun + word[len(name):]
	}
	if _, after, _ := strings.Cut(curlValued, begun); strings.Count(curlValued, begun) == 1 && !strings.ContainsAny(begun, " \t\n") {
		return begun + after[:strings.IndexAny(after+" ", " \n")] + word[len(name):]
	}
	return word
}

var (
	// curlOutput matches where the text of --write-out is turned to a file.
	curlOutput   = lazyregexp.New(`%output\{(?:>>)?([^}]+)\}`)
	curlVariable = lazyregexp.New(`\{\{[\w:]+\}\}`)
)

func curl(c *command) {
	if c.has("--variable") {
		for i, o := range c.options {
			c.options[i].value.Text = curlVariable.ReplaceAllString(o.value.Text, shell.Hole)
		}
	}
	x, urls := c.curlExchange(), c.curlURLs()
	// After --next the options begin anew, so none that loosens holds for all addresses.
	several := c.has("-: --next")
	if c.has("-G --get") && !c.has("--no-get") && !several {
		x.body, x.extras = nil, append(x.extras, x.body...)
	}
	if socket := c.value("--unix-socket --abstract-unix-socket"); socket.Text != "" {
		if c.callSocket(socket); !several {
			urls = []shell.Value{shell.Text("localhost")}
		}
	} else if len(urls) == 0 && x.detour {
		urls = []shell.Value{shell.Unknown(nil)}
	}
	c.transact(urls, x)

	c.modify(c.values(curlRecords)...)
	for _, format := range c.values("-w --write-out") {
		for _, match := range curlOutput.FindAllStringSubmatch(format.Text, -1) {
			c.modify(shell.Text(match[1]))
		}
	}
	c.chdir(c.value("--output-dir"))
	if c.modify(c.values("-o --output")...); c.has("-O --remote-name --remote-name-all") {
		c.saveAs(shell.Value{}, shell.Value{}, urls)
	}
	c.settleAnswer(c.values("-o --output"), len(urls))
}

func (c *command) curlURLs() (urls []shell.Value) {
	for _, url := range slices.Concat(c.values("--url"), c.operands) {
		if urls = append(urls, url); strings.HasPrefix(url.Text, "@") {
			// To a newer curl it is a file of addresses, and to an older one a host.
			urls = append(urls, shell.Unknown(c.orFile(url, "@").Flow))
		}
	}
	return urls
}

func (c *command) curlExchange() exchange {
	x := exchange{detour: c.has(curlDetours)}
	for _, o := range c.options {
		switch {
		case listed("-X --request", o.name) && isRead(x.method):
			x.method = o.value.Text
		case listed("-T --upload-file", o.name):
			x.body = append(x.body, c.read(o.value))
		case listed("-F --form", o.name):
			o.value = c.orFile(o.value, "=@", "=<")
		case o.name == "--etag-compare":
			o.value = c.read(o.value)
		case o.name == "--variable" && strings.HasPrefix(o.value.Text, "%"):
			name, _, _ := strings.Cut(strings.ReplaceAll(o.value.Text[1:], "@", "="), "=")
			o.value = shell.Join([]shell.Value{c.variable(name), c.orFile(o.value, "@")}, "")
		case listed("--data-urlencode --url-query --variable", o.name) || strings.HasPrefix(o.value.Text, "@") && o.name != "--data-raw":
			o.value = c.orFile(o.value, "@")
		}
		if listed(curlData, o.name) {
			x.body = append(x.body, o.value)
		} else if listed(curlExtras, o.name) {
			x.extras = append(x.extras, o.value)
		}
	}
	return x
}
