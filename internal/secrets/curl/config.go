package curl

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/vault"
)

// Args are all of curl's arguments: no .curlrc, and the options on descriptor 3.
var Args = []string{"curl", "-q", "--config", "/dev/fd/3"}

// Program returns the system's curl. PATH is the agent's to change, so it is
// not asked.
func Program() (string, error) {
	for _, dir := range []string{"/usr/bin", "/bin", "/run/current-system/sw/bin", "/usr/local/bin"} {
		if path, err := exec.LookPath(dir + "/curl"); err == nil {
			return path, nil
		}
	}
	return "", errors.New("there is no curl in /usr/bin, /bin or /usr/local/bin; install the system's curl")
}

// Environ returns the part of environ that curl may see: no proxy, no key log
// and nothing for the loader.
func Environ(environ []string) []string {
	kept := []string{"LANG", "TERM", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE"}
	return slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(kept, name)
	})
}

var configEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\v", `\v`)

// Config returns r as a curl config file, with values in place of references.
func (r Request) Config(values map[vault.Ref][]byte) ([]byte, error) {
	scheme := "https"
	if r.Plain {
		scheme = "http"
	}
	config := fmt.Appendf(nil, "globoff\nnoproxy = \"*\"\nproto = \"=%s\"\n", scheme)
	// Unless told otherwise, curl calls a body a form.
	sendsForm := !slices.ContainsFunc(r.options, func(o option) bool {
		text := strings.ToLower(o.value)
		return o.name == "header" && strings.HasPrefix(text, "content-type") && !strings.Contains(text, "urlencoded")
	})
	for _, o := range r.options {
		if !allowed[o.name].takesValue() {
			config = fmt.Appendf(config, "%s\n", o.name)
			continue
		}
		filled, err := o.fill(values, sendsForm)
		if err != nil {
			return nil, err
		}
		config = fmt.Appendf(config, "%s = \"%s\"\n", filled.name, configEscaper.Replace(filled.value))
	}
	return config, nil
}

// fill puts in the values, and sees to it that curl reads them as data.
func (o option) fill(values map[vault.Ref][]byte, sendsForm bool) (option, error) {
	if len(vault.FindRefs(o.value)) == 0 {
		return o, nil
	}
	inJSON := allowed[o.name] == body && strings.IndexAny(strings.TrimSpace(o.value), `{["`) == 0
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
	inForm := sendsForm && o.name == "data-raw" && strings.Contains(o.value, "="+vault.Scheme)
	var err error
	o.value = vault.Expand(o.value, func(ref vault.Ref) string {
		value := values[ref]
		if bytes.IndexByte(value, 0) >= 0 || allowed[o.name] == header && bytes.ContainsAny(value, "\r\n") {
			err = fmt.Errorf("%s holds a line end or a NUL byte, which curl --%s cannot send", ref, o.name)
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
