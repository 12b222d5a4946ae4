// Package curl fills vault references into an agent's own curl and wget commands.
//
// When a call is judged, [Vet] says where each reference would go. [Rewrite]
// then puts a ticketed "fwlog run" in front of the program, and that run checks the
// real arguments with [Parse] again and hands over the values in a [Launch].
package curl

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/vault"
)

// A Request is a command line that sends references to one host, and can
// send or record them nowhere else.
type Request struct {
	// Program is [Curl] or [Wget].
	Program string
	Host    string
	// Plain is set for http rather than https.
	Plain bool
	Refs  []vault.Ref

	options []option
}

type option struct {
	program, name, value string
}

func (o option) use() use { return dialects[o.program].allowed[o.name] }

// Parse reads a program's name and its arguments. Its error says what is not allowed.
func Parse(args []string) (Request, error) {
	r := Request{Program: path.Base(args[0])}
	options, err := split(r.Program, args[1:])
	if err != nil {
		return Request{}, err
	}
	inURL := slices.Contains(options, option{program: Curl, name: "get"})
	for _, o := range options {
		refs := vault.FindRefs(o.value)
		if len(refs) > 0 && (!o.sendsItsValue() || inURL && o.use() == body) {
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
		return Request{}, fmt.Errorf("%s was given no address", r.Program)
	}
	if r.Program == Wget && !slices.ContainsFunc(options, savesNoFile) {
		return Request{}, errors.New("with a vault reference, wget must print the reply rather than save it; add -O -, and pipe or redirect the output")
	}
	return r, nil
}

// split names each option in full. An address is the option "url".
func split(program string, args []string) ([]option, error) {
	var options []option
	for ended := false; len(args) > 0; {
		arg := args[0]
		args = args[1:]
		if ended || !strings.HasPrefix(arg, "-") || arg == "-" {
			options = append(options, option{program, "url", arg})
			continue
		}
		if ended = arg == "--"; program == Wget && arg == "-nv" {
			arg = "--no-verbose"
		}
		for rest := arg[1:]; rest != "" && !ended; {
			o := option{program: program}
			var typed string
			var joined bool
			switch {
			case !strings.HasPrefix(arg, "--"):
				o.name, typed, rest = dialects[program].shortNames[rest[0]], "-"+rest[:1], rest[1:]
			case program == Wget:
				o.name, rest, joined = strings.Cut(arg[2:], "=")
				typed = arg
			default:
				o.name, typed, rest = arg[2:], arg, ""
			}
			use, known := dialects[program].allowed[o.name]
			switch {
			case !known, joined && !use.takesValue():
				return nil, o.refusal(typed)
			case use.takesValue() && (joined || rest != ""):
				o.value, rest = rest, ""
			case use.takesValue() && len(args) == 0:
				return nil, fmt.Errorf("%s %s needs a value", program, typed)
			case use.takesValue():
				o.value, args = args[0], args[1:]
			}
			options = append(options, o)
		}
	}
	return options, nil
}

func (o option) refusal(typed string) error {
	typed, _, _ = strings.Cut(typed, "=")
	if why := dialects[o.program].reasons[o.name]; why != "" {
		return fmt.Errorf("%s %s is not allowed with a vault reference: %s", o.program, typed, why)
	}
	return fmt.Errorf("%s %.40s is not among the options that are allowed with a vault reference", o.program, typed)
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
	return (o.use() == header || o.use() == body) && (o.program == Wget || !strings.HasPrefix(o.value, "@"))
}

func (r *Request) add(o option) error {
	name, _, _ := strings.Cut(strings.ToLower(o.value), ":")
	switch {
	case o.use() == dropped, o.name == "noproxy", o.name == "max-redirect":
		return nil
	case o.use() == discarded && o.value != "-" && o.value != "/dev/null",
		o.name == "write-out" && (strings.HasPrefix(o.value, "@") || strings.Contains(o.value, "%output{")):
		return fmt.Errorf("%s --%s with a file is not allowed with a vault reference; pipe or redirect the output instead", o.program, o.name)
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
		return errors.New("with a vault reference, write the address out as https://HOST/..., with no user or variable in the host")
	}
	plain := origin.Scheme == "http"
	if r.Host != "" && (r.Host != host || r.Plain != plain) {
		return errors.New("with a vault reference, one command can reach only one host")
	}
	r.Host, r.Plain = host, plain
	return nil
}

func isOddInHost(c rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:[]", c)
}
