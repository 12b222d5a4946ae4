// Package curl fills vault references into an agent's own curl commands.
//
// When a call is judged, [Vet] says where each reference would go. [Rewrite]
// then puts a ticketed "fwlog run" in front of curl, and that run checks the
// real arguments with [Parse] again and hands curl the values in a [Request.Config].
package curl

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/vault"
)

// A Request is a curl command line that sends references to one host, and can
// send or record them nowhere else.
type Request struct {
	Host string
	// Plain is set for http rather than https.
	Plain bool
	Refs  []vault.Ref

	options []option
}

type option struct{ name, value string }

// Parse reads curl's arguments. Its error says what is not allowed.
func Parse(args []string) (Request, error) {
	options, err := split(args)
	if err != nil {
		return Request{}, err
	}
	var r Request
	inURL := slices.Contains(options, option{name: "get"})
	for _, o := range options {
		refs := vault.FindRefs(o.value)
		if len(refs) > 0 && (!o.sendsItsValue() || inURL && allowed[o.name] == body) {
			return Request{}, errors.New("a vault reference is filled in only in a header or a body, not in an address or a file's name")
		}
		if err := r.add(o); err != nil {
			return Request{}, err
		}
		for _, ref := range refs {
			if !slices.Contains(r.Refs, ref) {
				r.Refs = append(r.Refs, ref)
			}
		}
	}
	if r.Host == "" {
		return Request{}, errors.New("curl was given no address")
	}
	return r, nil
}

// split names each option in full. An address is the option "url".
func split(args []string) ([]option, error) {
	var options []option
	for ended := false; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		if ended || !strings.HasPrefix(arg, "-") || arg == "-" {
			options = append(options, option{"url", arg})
			continue
		}
		ended = arg == "--"
		for rest := arg[1:]; rest != "" && !ended; {
			var o option
			var typed string
			if strings.HasPrefix(arg, "--") {
				o.name, typed, rest = arg[2:], arg, ""
			} else {
				o.name, typed, rest = shortNames[rest[0]], "-"+rest[:1], rest[1:]
			}
			use, known := allowed[o.name]
			switch {
			case !known:
				return nil, refusal(typed, o.name)
			case use.takesValue() && rest != "":
				o.value, rest = rest, ""
			case use.takesValue() && len(args) == 0:
				return nil, fmt.Errorf("curl %s needs a value", typed)
			case use.takesValue():
				o.value, args = args[0], args[1:]
			}
			options = append(options, o)
		}
	}
	return options, nil
}

func refusal(typed, name string) error {
	typed, _, _ = strings.Cut(typed, "=")
	if why := reasons[name]; why != "" {
		return fmt.Errorf("curl %s is not allowed with a vault reference: %s", typed, why)
	}
	return fmt.Errorf("curl %.40s is not among the options that are allowed with a vault reference", typed)
}

// sendsItsValue is false where curl would take the value for a file's name, and
// could repeat it in an error.
func (o option) sendsItsValue() bool {
	switch o.name {
	case "data-raw", "form-string":
		return true
	case "cookie":
		return strings.Contains(o.value, "=")
	case "data-urlencode":
		name, _, _ := strings.Cut(o.value, "=")
		return !strings.Contains(name, "@")
	case "form":
		_, content, found := strings.Cut(o.value, "=")
		return found && !strings.HasPrefix(content, "@") && !strings.HasPrefix(content, "<")
	}
	return (allowed[o.name] == header || allowed[o.name] == body) && !strings.HasPrefix(o.value, "@")
}

func (r *Request) add(o option) error {
	name, _, _ := strings.Cut(strings.ToLower(o.value), ":")
	switch {
	case allowed[o.name] == dropped, o.name == "noproxy":
		return nil
	case allowed[o.name] == discarded && o.value != "-" && o.value != "/dev/null",
		o.name == "write-out" && (strings.HasPrefix(o.value, "@") || strings.Contains(o.value, "%output{")):
		return fmt.Errorf("curl --%s with a file is not allowed with a vault reference; pipe or redirect the output instead", o.name)
	case o.name == "header" && (strings.TrimSpace(name) == "host" || strings.HasPrefix(o.value, "@") || strings.ContainsAny(o.value, "\r\n")):
		return errors.New("a Host header, or headers from a file or on several lines, are not allowed with a vault reference: they could send the request elsewhere")
	case o.name == "url":
		if err := r.addAddress(o.value); err != nil {
			return err
		}
	}
	r.options = append(r.options, o)
	return nil
}

// addAddress accepts only addresses whose host every parser reads alike.
func (r *Request) addAddress(address string) error {
	scheme, rest, _ := strings.Cut(address, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	origin, err := url.Parse(scheme + "://" + rest)
	host, ok := effect.Host(scheme + "://" + rest)
	if err != nil || !ok || origin.Scheme != "https" && origin.Scheme != "http" || strings.ContainsFunc(rest, isOddInHost) {
		return errors.New("with a vault reference, write curl's address out as https://HOST/..., with no user or variable in the host")
	}
	plain := origin.Scheme == "http"
	if r.Host != "" && (r.Host != host || r.Plain != plain) {
		return errors.New("with a vault reference, one curl command can reach only one host")
	}
	r.Host, r.Plain = host, plain
	return nil
}

func isOddInHost(c rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]", c)
}
