package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/remote"
	"github.com/fwlog/fwlog/signer"
)

func (a *app) keyCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the log's public verifier key",
		Long: `Print the log's verifier key, in signed-note form. It is no secret. Keep a copy
off this machine: only against that copy does 'fwlog verify' show that the log
is the same one, and was not replaced.`,
		Example: `  fwlog log key > laptop.vkey
  fwlog verify --key laptop.vkey`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			log, err := a.openLog()
			if err != nil {
				return err
			}
			defer log.Close()
			if !asJSON {
				_, err := fmt.Fprintln(a.stdout, log.Key())
				return err
			}
			return writeJSON(a.stdout, struct {
				Origin string `json:"origin"`
				Key    string `json:"key"`
			}{log.Head().Origin, log.Key()})
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

// verifierKey returns the key that the value of --key gives: the key itself, or
// the name of a file that holds it.
func verifierKey(value string) (string, error) {
	if keys := verifierKeysIn(value); len(keys) == 1 {
		return keys[0], nil
	}
	text, err := remote.ReadText(value)
	if errors.Is(err, fs.ErrNotExist) || err != nil && strings.Count(value, "+") >= 2 {
		// The value is not repeated, as it may be a private key given by mistake.
		return "", usagef("--key is neither a whole verifier key nor the name of a file; give it what 'fwlog log key' prints")
	}
	if err != nil {
		return "", usagef("--key: %w", err)
	}
	switch keys := verifierKeysIn(text); len(keys) {
	case 0:
		return "", usagef("--key: %s holds no verifier key; save there what 'fwlog log key' prints", value)
	case 1:
		return keys[0], nil
	default:
		return "", usagef("--key: %s holds %d different keys; give the one of this log", value, len(keys))
	}
}

// verifierKeysIn finds the distinct keys in text, outside of comments. A
// key has a checksum, so nothing else passes for one.
func verifierKeysIn(text string) []string {
	var keys []string
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsFuncSeq(line, func(r rune) bool {
			return r > unicode.MaxASCII || r <= ' ' || strings.ContainsRune("\"'`,;=", r)
		}) {
			if key, err := signer.ParseVerifier(word); err == nil && !slices.Contains(keys, key.String()) {
				keys = append(keys, key.String())
			}
		}
	}
	return keys
}
