package main

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/signer"
	"github.com/fwlog/fwlog/verify"
)

// A keyFlag is --key. An empty value, as from an unset variable, does not pass
// for no key.
type keyFlag struct {
	value string
	given bool
}

func (f *keyFlag) add(cmd *cobra.Command) {
	cmd.Flags().Var(f, "key", "the verifier `key` that the log must have, or a file that holds it")
}

func (f *keyFlag) String() string { return f.value }
func (*keyFlag) Type() string     { return "key" }

func (f *keyFlag) Set(value string) error {
	f.value, f.given = value, true
	return nil
}

// resolve returns the key, or "" if the flag was left out.
func (f *keyFlag) resolve() (string, error) {
	if !f.given {
		return "", nil
	}
	return verifierKey(f.value)
}

// verifierKey returns the log's key that the value of --key gives.
func verifierKey(value string) (string, error) {
	key, err := findKey("--key", value, "what 'fwlog log key' prints", signer.ParseVerifier)
	if err != nil {
		return "", err
	}
	return key.String(), nil
}

func witnessKey(flag, value string) (*verify.Witness, error) {
	return findKey(flag, value, "the key that the witness's operator publishes, as NAME+HEX+BASE64", verify.ParseWitness)
}

// trustFlags give what a log is held against.
type trustFlags struct {
	key                keyFlag
	anchors, witnesses []string
}

func (f trustFlags) options() (opts verify.Options, err error) {
	if opts.Key, err = f.key.resolve(); err != nil {
		return opts, err
	}
	if opts.Anchors, err = readAnchors(f.anchors); err != nil {
		return opts, err
	}
	for _, value := range f.witnesses {
		key, err := witnessKey("--witness", value)
		if err != nil {
			return opts, err
		}
		opts.Witnesses = append(opts.Witnesses, key)
	}
	return opts, nil
}

type printedKey interface{ String() string }

// findKey returns the key that a flag's value gives: the key itself, or the name
// of a file that holds it.
func findKey[Key printedKey](flag, value, wanted string, parse func(string) (Key, error)) (none Key, err error) {
	if keys := keysIn(value, parse); len(keys) == 1 {
		return keys[0], nil
	}
	text, err := remote.ReadText(value)
	if errors.Is(err, fs.ErrNotExist) || err != nil && strings.Count(value, "+") >= 2 {
		// The value is not repeated, as it may be a private key given by mistake.
		return none, usagef("%s is neither a whole verifier key nor the name of a file; give it %s", flag, wanted)
	}
	if err != nil {
		return none, usagef("%s: %w", flag, err)
	}
	switch keys := keysIn(text, parse); len(keys) {
	case 0:
		return none, usagef("%s: %s holds no verifier key; save there %s", flag, value, wanted)
	case 1:
		return keys[0], nil
	default:
		return none, usagef("%s: %s holds %d different keys; give one", flag, value, len(keys))
	}
}

// keysIn finds the distinct keys in text, outside of comments. A key has a
// checksum, so nothing else passes for one.
func keysIn[Key printedKey](text string, parse func(string) (Key, error)) []Key {
	var keys []Key
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool {
			return r > unicode.MaxASCII || r <= ' ' || strings.ContainsRune("\"'`,;=", r)
		}) {
			key, err := parse(word)
			if err == nil && !slices.ContainsFunc(keys, func(known Key) bool { return known.String() == key.String() }) {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
