package curl

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/fwlog/fwlog/vault"
)

var wgetOptions = byName(map[use]string{
	flag: `quiet no-verbose verbose server-response spider content-on-error save-headers auth-no-challenge inet4-only
		inet6-only retry-connrefused no-cache no-cookies no-http-keep-alive show-progress`,
	dropped: `no-config no-proxy no-netrc no-hsts`,
	plain: `method tries timeout connect-timeout read-timeout dns-timeout waitretry max-redirect limit-rate compression
		progress post-file body-file ca-certificate ca-directory certificate private-key`,
	header:    `header user password http-user http-password user-agent referer`,
	body:      `post-data body-data`,
	discarded: `output-document`,
})

var wgetReasons = byName(map[string]string{
	"it would not check who the host is":  "no-check-certificate",
	"it would send the request elsewhere": "input-file recursive mirror page-requisites span-hosts",
	"it would record the request":         "debug warc-file",
	"it would read other options":         "config execute",
	"it would write to a file; pipe or redirect the output instead": `output-file append-output background continue
		directory-prefix save-cookies content-disposition`,
})

var wgetShortNames = map[byte]string{
	'q': "quiet", 'v': "verbose", 'S': "server-response", '4': "inet4-only", '6': "inet6-only", 't': "tries", 'T': "timeout",
	'U': "user-agent", 'O': "output-document", 'i': "input-file", 'r': "recursive", 'm': "mirror", 'p': "page-requisites",
	'H': "span-hosts", 'd': "debug", 'e': "execute", 'o': "output-file", 'a': "append-output", 'b': "background",
	'c': "continue", 'P': "directory-prefix",
}

// savesNoFile finds the option without which wget would save the reply, unmasked.
func savesNoFile(o option) bool { return o.name == "output-document" || o.name == "spider" }

// checkWget refuses the other programs of that name, such as Wget2 and BusyBox,
// to which the options that keep a value from leaving may mean something else.
func checkWget(ctx context.Context, path string) error {
	version := exec.CommandContext(ctx, path, "--no-config", "--version")
	version.Env = []string{"LC_ALL=C"}
	if out, _ := version.Output(); !bytes.HasPrefix(out, []byte("GNU Wget 1.")) {
		return fmt.Errorf("%s is not GNU Wget 1, so it gets no value from the vault; use curl", path)
	}
	return nil
}

// launchWget puts the options that hold values in a wgetrc, which takes the place
// of all others. That has no way to quote, so a body gets a file of its own.
func (r Request) launchWget(fill func(option) (option, error)) (Launch, error) {
	launch := Launch{
		Args:  []string{Wget, "--config=/dev/fd/3", "--max-redirect=0", "--no-proxy", "--no-netrc", "--no-hsts"},
		Files: [][]byte{nil},
	}
	for _, o := range r.options {
		filled, err := fill(o)
		switch refs := vault.FindRefs(o.value); {
		case err != nil:
			return Launch{}, err
		case o.name == "url":
			launch.Args = append(launch.Args, o.value)
		case !o.use().takesValue():
			launch.Args = append(launch.Args, "--"+o.name)
		case len(refs) == 0:
			launch.Args = append(launch.Args, "--"+o.name+"="+o.value)
		case o.use() == body:
			launch.Args = append(launch.Args, fmt.Sprintf("--%s-file=/dev/fd/%d", strings.TrimSuffix(o.name, "-data"), 3+len(launch.Files)))
			launch.Files = append(launch.Files, []byte(filled.value))
		case strings.ContainsAny(filled.value, "\r\n"), o.name != "header" && strings.TrimSpace(filled.value) != filled.value:
			return Launch{}, fmt.Errorf("wget --%s cannot send %s with a line end, or with a space at either end; use curl", o.name, refs[0])
		default:
			launch.Files[0] = fmt.Appendf(launch.Files[0], "%s = %s\n", o.name, filled.value)
		}
	}
	return launch, nil
}
