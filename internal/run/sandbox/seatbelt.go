package sandbox

import (
	"fmt"
	"strings"
)

// Reach is what a program under Seatbelt can use besides the paths of its plan.
type Reach struct {
	// Ports are on this machine's loopback.
	Ports []uint16
	// Temp is its temporary folder. Folder holds the hook relay's socket and the
	// proxy's certificates. Both have their links followed.
	Temp, Folder string
}

// seatbeltBase lets ordinary programs start. It names no service that would start a
// program outside the sandbox, or hand over what is in the keychain.
const seatbeltBase = `(version 1)
(deny default)
(allow process-exec process-fork)
(allow process-info* signal (target same-sandbox))
(allow sysctl-read user-preference-read iokit-get-properties ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow mach-lookup
  (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.logd")
  (global-name "com.apple.system.logger")
  (global-name "com.apple.system.notification_center")
  (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.trustd.agent"))
(allow system-socket (socket-domain AF_UNIX))
(allow file-read*)
(allow file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
(if (defined? 'TIOCSTI) (deny file-ioctl (ioctl-command TIOCSTI)))
`

// Seatbelt returns the plan as a profile for macOS's sandbox-exec, in which the last
// rule to match decides. No such profile has been run.
func (p *Plan) Seatbelt(reach Reach) string {
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	line := func(format, path string) { fmt.Fprintf(&profile, format+"\n", quoteScheme(path)) }
	for _, path := range p.ordered() {
		switch r := p.rules[path]; {
		case r.pin:
			line("(deny file-write-unlink (literal %s))", path)
		case r.access == Writable:
			line("(allow file-read* file-write* (subpath %s))", path)
			if r.dir {
				line("(deny file-write-unlink (literal %s))", path)
			} else {
				line("(allow network-outbound (remote unix-socket (literal %s)))", path)
			}
		case r.access == ReadOnly, r.standIn != nil && strings.HasSuffix(path, ".claude.json"):
			line("(allow file-read* (subpath %s))", path)
			line("(deny file-write* (subpath %s))", path)
		default:
			line("(deny file-read* file-write* (subpath %s))", path)
			line("(allow file-read-metadata (literal %s))", path)
		}
	}
	line("(allow file-read* file-write* (subpath %s))", reach.Temp)
	line("(allow network-bind (local unix-socket (subpath %s)))", reach.Temp)
	line("(allow file-read* (subpath %s))", reach.Folder)
	for _, dir := range []string{reach.Temp, reach.Folder} {
		line("(allow network-outbound (remote unix-socket (subpath %s)))", dir)
	}
	for _, port := range reach.Ports {
		line("(allow network-outbound (remote ip %s))", fmt.Sprint("localhost:", port))
	}
	return profile.String()
}

var schemeEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quoteScheme(text string) string { return `"` + schemeEscapes.Replace(text) + `"` }
