package effect

import (
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/net/publicsuffix"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// maxHost is the longest name that DNS carries.
const maxHost = 253

// Host returns the one spelling of the host in a URL, an scp-style address or a
// bare "host[:port]": lower case, ASCII, without a final dot, with an IP address
// in its usual form and with a port only if it is not the scheme's own. Without
// a scheme, ports 80 and 443 are dropped.
func Host(hostOrURL string) (string, bool) {
	addr, ok := parseAddress(hostOrURL)
	return addr.host(), ok
}

// IsLoopback reports whether an address is on this machine.
func IsLoopback(hostOrURL string) bool {
	addr, ok := parseAddress(hostOrURL)
	return ok && addr.network() == events.NetworkLoopback
}

// An address is a URL taken apart as leniently as curl and browsers do it.
type address struct {
	scheme, user, name, port string
	// rest is the path and query.
	rest string
}

var defaultPorts = map[string]string{
	"http": "80", "https": "443", "ws": "80", "wss": "443", "ftp": "21", "ftps": "990",
	"ssh": "22", "sftp": "22", "scp": "22", "git+ssh": "22", "git+https": "443", "git": "9418",
}

func parseAddress(s string) (address, bool) {
	var addr address
	s = strings.TrimSpace(s)
	if scheme, rest, ok := strings.Cut(s, ":/"); ok && isScheme(scheme) &&
		(strings.HasPrefix(rest, "/") || defaultPorts[strings.ToLower(scheme)] != "") {
		addr.scheme, s = strings.ToLower(scheme), strings.TrimLeft(rest, "/")
	}
	if end := strings.IndexAny(s, "/?#"); end >= 0 {
		s, addr.rest = s[:end], s[end:]
	}
	if at := strings.LastIndexByte(s, '@'); at >= 0 {
		addr.user, s = s[:at], s[at+1:]
	}
	name, port := splitPort(s)
	if n, err := strconv.ParseUint(port, 10, 16); err == nil {
		addr.port = strconv.FormatUint(n, 10)
	} else if port != "" {
		if addr.scheme != "" || addr.user == "" {
			return address{}, false
		}
		addr.rest = "/" + port + addr.rest // git@host:owner/name
	}
	if addr.port == defaultPorts[addr.scheme] || addr.scheme == "" && (addr.port == "80" || addr.port == "443") {
		addr.port = ""
	}
	if addr.name = canonicalName(name); addr.name == "" || addr.scheme == "file" {
		return address{}, false
	}
	return addr, true
}

func isScheme(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool {
		return !isAlnum(r) && r != '+' && r != '-'
	})
}

func isAlnum(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func splitPort(s string) (name, port string) {
	if inner, ok := strings.CutPrefix(s, "["); ok {
		name, port, _ = strings.Cut(inner, "]")
		return name, strings.TrimPrefix(port, ":")
	}
	if strings.Count(s, ":") > 1 {
		return s, ""
	}
	name, port, _ = strings.Cut(s, ":")
	return name, port
}

// canonicalName returns "" for what cannot be a host.
func canonicalName(name string) string {
	if len(name) > 4*maxHost || strings.Contains(name, shell.Hole) {
		return ""
	}
	if strings.Contains(name, ":") {
		ip, err := netip.ParseAddr(name)
		if err != nil {
			return ""
		}
		return ip.WithZone("").Unmap().String()
	}
	if plain, err := url.PathUnescape(name); err == nil {
		name = plain
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		// Only the mapping matters here: the characters are checked below.
		name, _ = idna.Lookup.ToASCII(name)
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if name == "" || len(name) > maxHost || name[0] == '.' || name[0] == '-' ||
		strings.HasSuffix(name, ".") || strings.ContainsFunc(name, notInHost) {
		return ""
	}
	if ip, ok := parseIPv4(name); ok {
		return ip.String()
	}
	return name
}

func notInHost(r rune) bool { return !isAlnum(r) && r != '.' && r != '-' && r != '_' }

// parseIPv4 accepts what inet_aton does: one to four parts, in decimal, octal
// or hexadecimal, of which the last fills the remaining bytes.
func parseIPv4(s string) (netip.Addr, bool) {
	if s[0] < '0' || s[0] > '9' || strings.ContainsAny(s, "_o") || strings.Count(s, ".") > 3 {
		return netip.Addr{}, false
	}
	var ip uint64
	parts := strings.Split(s, ".")
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 0, bits)
		if err != nil || strings.HasPrefix(part, "0b") {
			return netip.Addr{}, false
		}
		ip = ip<<bits | n
	}
	return netip.AddrFrom4([4]byte{byte(ip >> 24), byte(ip >> 16), byte(ip >> 8), byte(ip)}), true
}

func (a address) host() string {
	host := a.name
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if a.port != "" {
		host += ":" + a.port
	}
	return host
}

var metadataHosts = setOf(`169.254.169.254 169.254.169.253 169.254.170.2 169.254.170.23 169.254.0.23
	100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254 fe80::a9fe:a9fe
	::a9fe:a9fe 64:ff9b::a9fe:a9fe metadata metadata.google.internal metadata.goog metadata.azure.internal
	metadata.tencentyun.com instance-data instance-data.ec2.internal`)

// wildcardDNS are services that resolve a name to the address written in it.
var wildcardDNS = []string{".nip.io", ".sslip.io", ".xip.io"}

func (a address) network() events.Network {
	if metadataHosts[a.name] {
		return events.NetworkMetadata
	}
	for _, suffix := range wildcardDNS {
		if name, ok := strings.CutSuffix(a.name, suffix); ok {
			name = strings.ReplaceAll(name, "-", ".")
			if strings.HasSuffix(name, "169.254.169.254") || strings.HasSuffix(name, "a9fea9fe") {
				return events.NetworkMetadata
			}
		}
	}
	if a.name == "localhost" || strings.HasSuffix(a.name, ".localhost") {
		return events.NetworkLoopback
	}
	if ip, err := netip.ParseAddr(a.name); err == nil && (ip.IsLoopback() || ip.IsUnspecified()) {
		return events.NetworkLoopback
	}
	return ""
}

// maxPromptHosts keeps a pasted list of links within one event.
const maxPromptHosts = 200

// fileEndings are top-level domains that in a prompt nearly always end the name
// of a file or of a member, as in "README.md" and "user.name".
var fileEndings = setOf(`md py rs sh pl pm rb cc tf ml ps so zip mov java mk am in ac sc mm pub
	id name map data new run next call open save read build target properties style channel email
	date click show post search select fail final global group host link page prod services
	store total is to as at do no top now one off help free info`)

// Hosts returns the hosts that text names, as URLs or as bare domains, each once
// and spelled as by [Host]. Names of files and mail addresses are not hosts.
func Hosts(text string) []string {
	var hosts []string
	for word := range strings.FieldsFuncSeq(text, endsLink) {
		if host, ok := hostInWord(word); ok && !slices.Contains(hosts, host) {
			if hosts = append(hosts, host); len(hosts) == maxPromptHosts {
				break
			}
		}
	}
	return hosts
}

func endsLink(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune("\"'`<>(){}|,;*“”‘’«»，。、：（）「」", r)
}

func hostInWord(word string) (string, bool) {
	word = strings.TrimRight(word, ".:!?")
	if at := strings.Index(word, "://"); at >= 0 {
		start := at
		for start > 0 && isAlnum(rune(word[start-1])) {
			start--
		}
		if !strings.Contains(word[at:], "[") {
			word = strings.TrimRight(word, "]")
		}
		addr, ok := parseAddress(word[start:])
		return addr.host(), ok && defaultPorts[addr.scheme] != ""
	}
	if !strings.Contains(word, ".") {
		return "", false
	}
	addr, ok := parseAddress(strings.Trim(word, "[]"))
	if !ok || addr.user != "" && addr.rest == "" {
		return "", false
	}
	if _, err := netip.ParseAddr(addr.name); err == nil {
		return addr.host(), strings.Contains(word, addr.name) // "1.2" is a version
	}
	dot := strings.LastIndexByte(addr.name, '.')
	if dot < 0 {
		return "", false
	}
	ending := addr.name[dot+1:]
	if fileEndings[ending] {
		return addr.host(), len(addr.rest) > 1 || strings.HasPrefix(addr.name, "www.")
	}
	_, public := publicsuffix.PublicSuffix("x." + ending)
	return addr.host(), public || reservedEndings[ending]
}

// reservedEndings are top-level domains for private use.
var reservedEndings = setOf("internal example test invalid corp lan")

// setOf returns the set of the words in list.
func setOf(list string) map[string]bool {
	set := make(map[string]bool)
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}
