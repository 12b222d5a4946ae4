// Package carry takes what a person set up from a damaged or lost log into its
// successor: the policy, the approver, installs, remotes, witnesses, the team, stops,
// task contracts, marked files, decoys, the index of packages and the vault's fingerprints.
// Nothing that was granted carries over.
//
// A lost log cannot say what those were, so the daemon keeps a copy in the home.
// No decision reads that copy.
package carry

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/approver"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/team"
	"github.com/fwlog/fwlog/ledger"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/signer"
)

// A Kit is what carries over.
type Kit struct {
	// Key and SetUp say which state of which log this is taken from.
	Key   string `json:"key"`
	SetUp uint64 `json:"set_up"`
	// Lineage is the keys of that log's predecessors, and last its own.
	Lineage []string `json:"lineage,omitempty"`

	Policy    string                `json:"policy,omitzero"`
	Approver  []byte                `json:"approver,omitempty"`
	Installs  []projections.Install `json:"installs,omitempty"`
	Edits     []events.SettingsEdit `json:"edits,omitempty"`
	Remotes   []events.RemoteAdd    `json:"remotes,omitempty"`
	Witnesses []events.WitnessAdd   `json:"witnesses,omitempty"`
	Team      *Team                 `json:"team,omitzero"`
	// Pins are the last trusted form of each part of an MCP server.
	Pins []events.Pins `json:"pins,omitempty"`
	// Tasks are the contracts in force. Their evidence stays behind.
	Tasks    []events.TaskStart  `json:"tasks,omitempty"`
	Decoys   []events.DecoyPlant `json:"decoys,omitempty"`
	Packages events.PackageIndex `json:"packages,omitzero"`
	// Stopped are the stopped sessions, where "" is all of them.
	Stopped  []string          `json:"stopped,omitempty"`
	Prints   []events.VaultPut `json:"prints,omitempty"`
	Bindings []events.Binding  `json:"bindings,omitempty"`

	// Marks change too often to be saved, and come from what is left of the log.
	Marks []events.Mark `json:"-"`
	// Doubt says why the saved copy could not be used, if it could not.
	Doubt error `json:"-"`
}

// Team is a membership, and the signed orders that were in force.
type Team struct {
	Member  events.Member    `json:"member"`
	Cluster events.RemoteAdd `json:"cluster"`
	Orders  team.Orders      `json:"orders"`
	Stops   []events.Order   `json:"stops,omitempty"`
}

// From takes the kit of a state.
func From(state *projections.State) Kit {
	kit := Kit{
		Key: state.Key(), SetUp: state.SetUp, Lineage: state.Keys, Policy: state.Policy.Text, Approver: state.Authority.Key,
		Installs: state.Agents.Installs, Edits: state.Agents.Edits, Prints: state.Vault.Puts(),
		Bindings: slices.Concat(state.Vault.Unconfirmed, state.Vault.Bindings),
	}
	kit.Packages = state.PackageIndex
	for _, decoy := range state.Decoys {
		kit.Decoys = append(kit.Decoys, decoy.DecoyPlant)
	}
	for _, name := range slices.Sorted(maps.Keys(state.Offsite.Remotes)) {
		if remote := state.Offsite.Remotes[name]; remote.Removed == 0 {
			kit.Remotes = append(kit.Remotes, remote.RemoteAdd)
		}
	}
	for _, url := range slices.Sorted(maps.Keys(state.Offsite.Witnesses)) {
		if witness := state.Offsite.Witnesses[url]; witness.Removed == 0 {
			kit.Witnesses = append(kit.Witnesses, witness.WitnessAdd)
		}
	}
	if joined := &state.Authority.Team; joined.Joined() {
		kit.Team = &Team{Member: joined.Member, Cluster: state.Team.Cluster, Orders: team.OrdersIn(state)}
		for _, stop := range joined.Stops {
			kit.Team.Stops = append(kit.Team.Stops, stop.Order)
		}
	}
	kit.Pins = trustedPins(state)
	for _, workspace := range slices.Sorted(maps.Keys(state.Tasks)) {
		if task := state.Contract(workspace); task != nil {
			kit.Tasks = append(kit.Tasks, task.TaskStart)
		}
	}
	if _, stopped := state.OwnStop(nil); stopped {
		kit.Stopped = []string{""}
		return kit
	}
	for _, id := range state.EverStopped {
		if _, stopped := state.OwnStop(state.Session(id)); stopped {
			kit.Stopped = append(kit.Stopped, id)
		}
	}
	return kit
}

// trustedPins keeps a recovery from being a second first sight of each server.
func trustedPins(state *projections.State) (all []events.Pins) {
	const perEvent = 32
	for _, server := range slices.Sorted(maps.Keys(state.Pins)) {
		var parts []events.Pin
		for _, pin := range state.Pins[server] {
			if !state.Trusts(pin, pin.Digest) {
				pin.Digest = pin.Before
			}
			// Where no form is trusted, a flagged pin still makes the next one a change.
			pin.Flagged = !state.Trusts(pin, pin.Digest)
			parts = append(parts, pin.Pin)
		}
		for some := range slices.Chunk(parts, perEvent) {
			all = append(all, events.Pins{Server: server, Parts: some})
		}
	}
	return all
}

// Drafts returns the events that set the kit up again after a successor's event 0.
func (k Kit) Drafts() ([]events.Draft, error) {
	var drafts []events.Draft
	var errs []error
	add := func(leaf events.Leaf, detail events.Detail) {
		draft, err := events.NewDraft(leaf, detail)
		drafts, errs = append(drafts, draft), append(errs, err)
	}
	if k.Policy != "" {
		leaf, detail, err := policy.Event(k.Policy)
		if err != nil {
			return nil, err
		}
		add(leaf, detail)
	}
	for _, install := range k.Installs {
		add(events.Leaf{Agent: install.Agent}, &install.Install)
	}
	for _, edit := range k.Edits {
		add(events.Leaf{}, &edit)
	}
	for _, remote := range k.Remotes {
		add(events.Leaf{}, &remote)
	}
	for _, witness := range k.Witnesses {
		add(events.Leaf{}, &witness)
	}
	if k.Team != nil {
		add(events.Leaf{Team: &events.TeamLeaf{Member: &k.Team.Member, Stops: k.Team.Stops}}, &events.TeamJoin{Cluster: k.Team.Cluster})
		orders, err := k.Team.Orders.Drafts()
		drafts, errs = append(drafts, orders...), append(errs, err)
	}
	for _, pins := range k.Pins {
		add(events.Leaf{}, &pins)
	}
	for _, task := range k.Tasks {
		add(events.Leaf{}, &task)
	}
	for _, decoy := range k.Decoys {
		add(events.Leaf{}, &decoy)
	}
	if k.Packages.Digest != (events.Hash{}) {
		add(events.Leaf{}, &k.Packages)
	}
	for _, session := range k.Stopped {
		add(events.Leaf{Session: session}, &events.SessionStop{Reason: "stopped before the log was recovered"})
	}
	for _, put := range k.Prints {
		add(events.Leaf{}, &put)
	}
	for _, binding := range k.Bindings {
		add(events.Leaf{}, (*events.VaultCarry)(&binding))
	}
	for _, mark := range k.Marks {
		add(events.Leaf{}, (*events.MarkCarry)(&mark))
	}
	// Last, since from here on the others would need a signature.
	if len(k.Approver) > 0 {
		add(events.Leaf{Approver: k.Approver}, &events.ApproverCarry{})
	}
	return drafts, errors.Join(errs...)
}

func path(dir home.Dir) string { return dir.Path("carry.json") }

// Save keeps the kit in the home, after a line with its keyed digest.
func (k Kit) Save(dir home.Dir, key signer.DigestKey) error {
	body, err := json.Marshal(k)
	if err != nil {
		return err
	}
	return durable.WriteFile(path(dir), slices.Concat(digestLine(key, body), []byte("\n"), body), 0o600)
}

func digestLine(key signer.DigestKey, body []byte) []byte {
	return []byte(`{"digest":"` + key.Sum("carry", body).String() + `"}`)
}

// Load returns what Save kept.
func Load(dir home.Dir, key signer.DigestKey) (kit Kit, err error) {
	file, err := os.ReadFile(path(dir))
	if err != nil {
		return Kit{}, err
	}
	digest, body, _ := bytes.Cut(file, []byte("\n"))
	if !hmac.Equal(digest, digestLine(key, body)) {
		return Kit{}, errors.New(path(dir) + " has been changed")
	}
	err = json.Unmarshal(body, &kit)
	return kit, err
}

// Renew saves the kit of state if the home has an older one, as it does once a
// backup was copied over it. Recovery then keeps the stops that came since.
func Renew(dir home.Dir, key signer.DigestKey, state *projections.State) error {
	if saved, err := Load(dir, key); err == nil && saved.isOlderThan(state) {
		return From(state).Save(dir, key)
	}
	return nil
}

func (k Kit) isOlderThan(state *projections.State) bool {
	if k.Key == state.Key() {
		return k.SetUp < state.SetUp
	}
	return slices.Contains(state.Keys, k.Key)
}

// newest returns the kit of state, or the home's saved copy unless that is older.
func newest(dir home.Dir, state *projections.State) Kit {
	var saved Kit
	key, err := ledger.ReadDigestKey(string(dir))
	if err == nil {
		saved, err = Load(dir, key)
	}
	kit := saved
	if err != nil || saved.isOlderThan(state) {
		kit = From(state)
	}
	// Losing the log must not be a way to be rid of the approver.
	if kit.Doubt = err; err != nil && len(kit.Approver) == 0 {
		kit.Approver = approver.Latest(dir)
	}
	kit.Marks = marksOf(state.Marks)
	return kit
}

// marksOf returns each mark once, the oldest first.
func marksOf(sets ...projections.Marks) []events.Mark {
	distinct := make(map[projections.Mark]bool)
	for _, marks := range sets {
		for _, mark := range marks.ByPath {
			distinct[mark] = true
		}
		for _, sameSize := range marks.BySize {
			for _, mark := range sameSize {
				distinct[mark] = true
			}
		}
	}
	var all []events.Mark
	for _, mark := range slices.SortedFunc(maps.Keys(distinct), func(a, b projections.Mark) int { return cmp.Compare(a.Seq, b.Seq) }) {
		all = append(all, mark.Mark)
	}
	return all
}
