package curl

import "strings"

// A use is what an option may do in a request that holds a secret.
type use int

const (
	flag      use = iota // passed on
	dropped              // turned off
	plain                // takes a value, which may hold no reference
	header               // takes a value that is sent in a header
	body                 // takes a value that is sent in the body
	discarded            // takes a file, which may only be stdout or /dev/null
)

func (u use) takesValue() bool { return u >= plain }

// The programs that get values.
const (
	Curl = "curl"
	Wget = "wget"
)

// A dialect is one program's options, by their long names.
type dialect struct {
	// allowed lists every option that is known to be safe. Any other is refused, so
	// that a new way to redirect or record a request needs no change here.
	allowed map[string]use
	// reasons says why the likeliest of the other options are refused.
	reasons    map[string]string
	shortNames map[byte]string
}

var dialects = map[string]dialect{
	Curl: {curlOptions, curlReasons, curlShortNames},
	Wget: {wgetOptions, wgetReasons, wgetShortNames},
}

var curlOptions = byName(map[use]string{
	flag: `silent show-error fail fail-with-body fail-early include show-headers head get compressed no-buffer
		no-progress-meter progress-bar http1.0 http1.1 http2 ipv4 ipv6 tlsv1.2 tlsv1.3 path-as-is basic
		no-keepalive tcp-nodelay retry-connrefused retry-all-errors`,
	dropped: `location location-trusted disable globoff no-location`,
	plain: `url request max-time connect-timeout retry retry-delay retry-max-time max-redirs max-filesize limit-rate
		range write-out upload-file cacert capath cert key noproxy`,
	header:    `header user oauth2-bearer cookie user-agent referer`,
	body:      `data data-ascii data-binary data-raw data-urlencode json form form-string`,
	discarded: `output dump-header`,
})

var curlReasons = byName(map[string]string{
	"it would not check who the host is": "insecure proxy-insecure doh-insecure",
	"it would send the request elsewhere": `proxy preproxy proxy1.0 proxytunnel socks4 socks4a socks5 socks5-hostname resolve
		connect-to unix-socket abstract-unix-socket doh-url dns-servers alt-svc next`,
	"it would record the request":       "verbose trace trace-ascii trace-config libcurl stderr",
	"it would read options from a file": "config netrc netrc-file variable",
	"it would write to a file; pipe or redirect the output instead": `remote-name remote-name-all remote-header-name
		output-dir cookie-jar etag-save`,
})

var curlShortNames = map[byte]string{
	's': "silent", 'S': "show-error", 'f': "fail", 'i': "include", 'I': "head", 'G': "get", 'N': "no-buffer",
	'#': "progress-bar", '0': "http1.0", '4': "ipv4", '6': "ipv6", 'L': "location", 'q': "disable", 'g': "globoff",
	'X': "request", 'm': "max-time", 'r': "range", 'w': "write-out", 'T': "upload-file", 'E': "cert",
	'H': "header", 'u': "user", 'b': "cookie", 'A': "user-agent", 'e': "referer", 'd': "data", 'F': "form",
	'o': "output", 'D': "dump-header", 'k': "insecure", 'x': "proxy", 'p': "proxytunnel", ':': "next",
	'v': "verbose", 'K': "config", 'n': "netrc", 'O': "remote-name", 'J': "remote-header-name", 'c': "cookie-jar",
}

func byName[K comparable](lists map[K]string) map[string]K {
	table := map[string]K{}
	for key, names := range lists {
		for name := range strings.FieldsSeq(names) {
			table[name] = key
		}
	}
	return table
}
