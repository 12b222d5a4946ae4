package gateway

import (
	"context"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/internal/secrets"
	"github.com/fwlog/fwlog/vault"
)

// A destination is a use of the vault that names no references yet.
type destination = secrets.Use

// Secrets takes values from the vault for a server, and masks them in what it sends.
type Secrets struct {
	Vault secrets.Client
	// Fill are the references that are filled into a tool's arguments. Others stay
	// text: a model could otherwise have a server publish its own token.
	Fill []vault.Ref

	mu     sync.Mutex
	given  map[vault.Ref][]byte
	masker *vault.Masker
}

// values returns what refs stand for, once the use is in the log. They must be bound to server.
func (s *Secrets) values(ctx context.Context, server Server, refs []vault.Ref) (map[vault.Ref][]byte, error) {
	if len(refs) == 0 {
		return nil, nil
	}
	use, err := server.use()
	if err != nil {
		return nil, err
	}
	use.Refs = refs
	reply, err := s.Vault.Use(ctx, use)
	s.hide(reply.Secrets())
	return reply.Values, err
}

func (s *Secrets) hide(values map[vault.Ref][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.given == nil {
		s.given = map[vault.Ref][]byte{}
	}
	maps.Copy(s.given, values)
	s.masker = vault.NewMasker(io.Discard, s.given)
}

// mask hides the values that the server has been given. The judge would miss the
// short ones, and does not mask what is pinned.
func (s *Secrets) mask(data []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.given) == 0 {
		return data
	}
	return s.masker.Mask(data)
}

// fill returns a tool's call with values in place of the references that it may have.
func (s *Secrets) fill(ctx context.Context, server Server, m message) (message, error) {
	if len(s.Fill) == 0 || m.Method != methodCallTool {
		return m, nil
	}
	all := decode[object](m.Params)
	arguments := string(all["arguments"])
	named := vault.FindRefs(arguments)
	values, err := s.values(ctx, server, slices.DeleteFunc(slices.Clone(s.Fill), func(ref vault.Ref) bool { return !slices.Contains(named, ref) }))
	if err != nil || len(values) == 0 {
		return m, err
	}
	all["arguments"] = jsontext.Value(vault.Expand(arguments, func(ref vault.Ref) string {
		value, filled := values[ref]
		if !filled {
			return ref.String()
		}
		quoted := encode(string(value)) // a reference can stand only within a string
		return string(quoted[1 : len(quoted)-1])
	}))
	return m.with(encode(all)), nil
}
