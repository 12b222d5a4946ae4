package secrets

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/sys/dotenv"
	"github.com/fwlog/fwlog/vault"
)

// open returns values to this process, with a key that it fetches for itself: the
// one that the daemon may hold is there for agents.
func (c Client) open(ctx context.Context, refs []vault.Ref) (map[vault.Ref][]byte, error) {
	key, err := c.key(ctx)
	if err != nil {
		return nil, err
	}
	return Store(c.Home).Get(key, refs...)
}

// Reveal returns values for c.Person to see, once that is in the log.
func (c Client) Reveal(ctx context.Context, refs []vault.Ref) (map[vault.Ref][]byte, error) {
	values, err := c.open(ctx, refs)
	if err != nil {
		return nil, err
	}
	for part := range slices.Chunk(refs, refsPerEvent) {
		if _, err := c.Person.Submit(ctx, events.Leaf{}, &events.VaultReveal{Refs: spell(part)}); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Settings returns those of refs that an import would take for settings.
func (c Client) Settings(ctx context.Context, refs []vault.Ref) ([]vault.Ref, error) {
	values, err := c.open(ctx, refs)
	return sortOut(values, nil), err
}

// VariableNames gives each of refs a name of its own in a .env file. The fields of
// one secret get back the names that they were imported from.
func VariableNames(refs []vault.Ref) (map[vault.Ref]string, error) {
	mixed := slices.ContainsFunc(refs, func(ref vault.Ref) bool { return ref.Name != refs[0].Name })
	names, owners := map[vault.Ref]string{}, map[string]vault.Ref{}
	for _, ref := range refs {
		name := variableOf(ref)
		if mixed && ref.Field != "" {
			name = ref.Name + "_" + ref.Field
		}
		name = strings.ReplaceAll(name, "/", "_")
		if other, taken := owners[name]; taken {
			return nil, fmt.Errorf("%s and %s would both be called %s; export them apart, by name", other, ref, name)
		}
		names[ref], owners[name] = name, ref
	}
	return names, nil
}

// A Restore undoes [Import.Rewrite].
type Restore struct {
	// Refs are the references in the file that are to become values.
	Refs []vault.Ref

	file envFile
}

// ReadRestore reads the .env file at path. wanted picks among its references.
func ReadRestore(path string, wanted func(vault.Ref) bool) (*Restore, error) {
	file, err := readEnvFile(path)
	if err != nil {
		return nil, err
	}
	refs := map[vault.Ref]bool{}
	for _, entry := range file.entries {
		for _, ref := range vault.FindRefs(entry.Value) {
			refs[ref] = wanted(ref)
		}
	}
	maps.DeleteFunc(refs, func(_ vault.Ref, picked bool) bool { return !picked })
	return &Restore{vault.SortedRefs(refs), file}, nil
}

// Write puts values in the file. With private set, only its owner can read it then.
func (r *Restore) Write(values map[vault.Ref][]byte, private bool) error {
	for _, ref := range r.Refs {
		if !dotenv.CanHold(values[ref]) {
			return fmt.Errorf("%s is not text; 'fwlog vault get' prints it", ref)
		}
	}
	byLine := map[int]string{}
	for _, entry := range r.file.entries {
		filled := vault.Expand(entry.Value, func(ref vault.Ref) string {
			if value, picked := values[ref]; picked {
				return string(value)
			}
			return ref.String()
		})
		if filled != entry.Value {
			byLine[entry.Line] = filled
		}
	}
	if private {
		return r.file.rewrite(byLine, 0o700)
	}
	return r.file.rewrite(byLine, fs.ModePerm)
}
