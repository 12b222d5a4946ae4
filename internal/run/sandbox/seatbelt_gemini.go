package sandbox

import (
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/home"
)

// geminiRules go by the parameters that Gemini CLI passes when it starts itself again
// under a profile. The agent itself is inside, and no proxy is outside, so the
// network is open.
const geminiRules = `(allow file-write*
  (subpath (param "TARGET_DIR")) (subpath (param "TMP_DIR")) (subpath (param "CACHE_DIR"))
  (subpath (param "INCLUDE_DIR_0")) (subpath (param "INCLUDE_DIR_1")) (subpath (param "INCLUDE_DIR_2"))
  (subpath (param "INCLUDE_DIR_3")) (subpath (param "INCLUDE_DIR_4"))
  (subpath (string-append (param "HOME_DIR") "/.cache")) (subpath (string-append (param "HOME_DIR") "/.npm")))
(allow network-outbound (remote ip "*:*") (remote unix-socket (literal "/private/var/run/mDNSResponder")))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup
  (global-name "com.apple.FSEvents")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.mDNSResponder")
  (global-name "com.apple.networkd")
  (global-name "com.apple.sysmond")
  (global-name "com.apple.trustd"))
`

// GeminiSeatbelt returns a profile for Gemini CLI's own use of sandbox-exec. Of fwlog's
// home it leaves only the daemon's socket, which the hooks need. It has not been run.
func GeminiSeatbelt(guardHome home.Dir, writable, hidden []string) string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase + geminiRules)
	lines := func(format string, paths ...string) {
		for _, path := range paths {
			fmt.Fprintf(&profile, format+"\n", quoteScheme(path))
		}
	}
	lines("(allow file-write* (subpath %s))", writable...)
	profile.WriteString(`(deny file-write* (regex #"/\.gemini(/|$)") (regex #"/\.git/(hooks(/|$)|config$)"))` + "\n")
	profile.WriteString(`(allow file-write* (subpath (string-append (param "HOME_DIR") "/.cache/.gemini")))` + "\n")
	lines("(deny file-read* file-write* (subpath %s))", append([]string{string(guardHome)}, hidden...)...)
	lines("(allow file-read-metadata (literal %s))", string(guardHome), guardHome.Socket())
	lines("(allow network-outbound (remote unix-socket (literal %s)))", guardHome.Socket())
	return profile.String()
}
