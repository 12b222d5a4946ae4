package curl

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/vault"
)

// A Launch starts a request with its values in no argument.
type Launch struct {
	Args []string
	// Piped is to be read from descriptor 3. Otherwise Files are, from that one on.
	Piped []byte
	Files [][]byte
}

// Path returns the system's copy of the program. PATH is the agent's to change, so
// it is not asked.
func (r Request) Path(ctx context.Context) (string, error) {
	for _, dir := range []string{"/usr/bin", "/bin", "/run/current-system/sw/bin", "/usr/local/bin"} {
		switch path, err := exec.LookPath(dir + "/" + r.Program); {
		case err != nil:
		case r.Program == Wget:
			return path, checkWget(ctx, path)
		default:
			return path, nil
		}
	}
	return "", fmt.Errorf("there is no %[1]s in /usr/bin, /bin or /usr/local/bin; install the system's %[1]s", r.Program)
}

// Environ returns the part of environ that the program may see: no proxy, no key log
// and nothing for the loader.
func Environ(environ []string) []string {
	kept := []string{"LANG", "TERM", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE"}
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(kept, name)
	})
}

var configEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\v", `\v`)

// Launch returns r with values in place of references.
func (r Request) Launch(values map[vault.Ref][]byte) (Launch, error) {
	// Unless told otherwise, both programs call a body a form.
	sendsForm := !slices.ContainsFunc(r.options, func(o option) bool {
		text := strings.ToLower(o.value)
		return o.name == "header" && strings.HasPrefix(text, "content-type") && !strings.Contains(text, "urlencoded")
	})
	fill := func(o option) (option, error) { return o.fill(values, sendsForm) }
	if r.Program == Wget {
		return r.launchWget(fill)
	}
	return r.launchCurl(fill)
}

// launchCurl gives curl all its options as configuration, and no .curlrc.
func (r Request) launchCurl(fill func(option) (option, error)) (Launch, error) {
	scheme := "https"
	if r.Plain {
		scheme = "http"
	}
	config := fmt.Appendf(nil, "globoff\nnoproxy = \"*\"\nproto = \"=%s\"\n", scheme)
	for _, o := range r.options {
		if !o.use().takesValue() {
			config = fmt.Appendf(config, "%s\n", o.name)
			continue
		}
		filled, err := fill(o)
		if err != nil {
			return Launch{}, err
		}
		config = fmt.Appendf(config, "%s = \"%s\"\n", filled.name, configEscaper.Replace(filled.value))
	}
	return Launch{Args: []string{Curl, "-q", "--config", "/dev/fd/3"}, Piped: config}, nil
}

// fill puts in the values, and sees to it that the program reads them as data.
func (o option) fill(values map[vault.Ref][]byte, sendsForm bool) (option, error) {
	if len(vault.FindRefs(o.value)) == 0 {
		return o, nil
	}
	inJSON := o.use() == body && strings.IndexAny(strings.TrimSpace(o.value), `{["`) == 0
	switch o.name {
	case "data", "data-ascii", "data-binary":
		o.name = "data-raw"
	case "form":
		o.name = "form-string"
	case "data-urlencode":
		if !strings.Contains(o.value, "=") {
			o.value = "=" + o.value
		}
	}
	inForm := sendsForm && (o.name == "data-raw" || o.program == Wget && o.use() == body) && strings.Contains(o.value, "="+vault.Scheme)
	var err error
	o.value = vault.Expand(o.value, func(ref vault.Ref) string {
		value := values[ref]
		if bytes.IndexByte(value, 0) >= 0 || o.use() == header && bytes.ContainsAny(value, "\r\n") {
			err = fmt.Errorf("%s holds a line end or a NUL byte, which %s --%s cannot send", ref, o.program, o.name)
		}
		if inJSON {
			// Bytes that are not UTF-8 are replaced, as JSON has no way to hold them.
			quoted, _ := jsontext.AppendQuote(nil, value)
			value = quoted[1 : len(quoted)-1]
		} else if inForm {
			return url.QueryEscape(string(value))
		}
		return string(value)
	})
	if err == nil && !o.sendsItsValue() {
		err = fmt.Errorf("curl --%s would take that secret for a file's name; use --data-raw", o.name)
	}
	return o, err
}
