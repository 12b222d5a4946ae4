package secrets

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/log/book"
	"github.com/fwlog/fwlog/internal/secrets/curl"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/projections"
	"github.com/fwlog/fwlog/vault"
)

// A ticket must outlast the agent's own permission prompt.
const ticketLife = 5 * time.Minute

// A ticket lets one curl or wget command that was judged have its values, once.
type ticket struct {
	curl.Invocation
	decision events.Leaf
	period
}

// An expectedUse is a "fwlog run" in a call that was judged. It ties the use to
// that call in the log, and so to an approval that the call has spent.
type expectedUse struct {
	name, process string
	decision      events.Leaf
	period
}

// Expect notes the uses in a call that may run, and returns its command with a
// ticket for each request that needs one, or "" if none does.
func (k *Keeper) Expect(decision events.Event, command, program, home string) string {
	detail, ok := decision.Detail.(*events.Decision)
	isUse := func(e events.Effect) bool { return e.Kind == events.EffectUseSecret }
	if !ok || !slices.ContainsFunc(detail.Effects, isUse) {
		return ""
	}
	now := k.Now()
	life := period{now.Add(ticketLife)}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.expected = slices.DeleteFunc(k.expected, func(e expectedUse) bool { return e.over(now) })
	for _, e := range detail.Effects {
		if ref, err := vault.ParseRef(e.Target); isUse(e) && e.Path != "" && err == nil {
			k.expected = append(k.expected, expectedUse{ref.Name, e.Path, decision.Leaf, life})
		}
	}
	if k.tickets == nil {
		k.tickets = map[string]*ticket{}
	}
	maps.DeleteFunc(k.tickets, func(_ string, t *ticket) bool { return t.over(now) })
	rewritten := curl.Rewrite(command, program, home, func(in curl.Invocation) string {
		id := rand.Text()
		k.tickets[id] = &ticket{in, decision.Leaf, life}
		return id
	})
	if rewritten == command {
		return ""
	}
	return rewritten
}

var errTicket = errors.New("this ticket was used already, has expired, or is for another command; run the plain command again, once for each request")

// A claim is a use and what it rests on.
type claim struct {
	Use
	// to is a binding with no name.
	to       events.Binding
	decision events.Leaf
	// approved are the names for whose use the approver has said yes.
	approved []string
	// hosts are the bindings under which a sandbox's proxy gets values.
	hosts []events.Binding
}

// Use records a use and then returns its values. callers are the process that
// asks and its ancestors.
func (k *Keeper) Use(req Keyed[Use], callers []events.Process) (Reply, error) {
	c, err := k.claim(req.Request, callers)
	if err == nil {
		// Nobody should type a passphrase only to be refused.
		err = k.checkStored(c.Refs)
	}
	var waiting []string
	if err == nil {
		k.Scanner.log.Read(func(state *projections.State) { waiting, err = c.check(state) })
	}
	if err != nil {
		return Reply{}, err
	}
	key, ok := k.key(req.Key)
	if !ok {
		return Reply{Locked: true}, nil
	}
	values, err := k.Store.Get(key, c.Refs...)
	if err != nil {
		return Reply{}, err
	}
	if held, err := k.confirm(&c, waiting, callers); held != nil || err != nil {
		return Reply{Held: held}, err
	}
	if c.Ticket != "" && !k.spend(c.Ticket) {
		return Reply{}, errTicket
	}
	if err := k.recordUse(c); err != nil {
		return Reply{}, err
	}
	// Whatever it is called, a value that has a fingerprint is masked.
	settings := slices.DeleteFunc(k.settingsAmong(c.Refs), func(ref vault.Ref) bool {
		return k.Scanner.Mask("", string(values[ref])) != string(values[ref])
	})
	return Reply{Values: values, Settings: settings, Hosts: c.hosts}, nil
}

func (k *Keeper) recordUse(c claim) error {
	use := k.describe(c)
	return k.Commit(func(page *book.Page) error {
		waiting, err := c.check(page.State)
		if err == nil && len(waiting) > 0 {
			err = errors.New("a binding has just changed; run the command again")
		}
		record := func(host string, all []vault.Ref) {
			for refs := range slices.Chunk(all, refsPerEvent) {
				if err == nil {
					use.Host, use.Refs = host, spell(refs)
					_, err = page.Add(events.Leaf{Time: k.Now(), Session: c.decision.Session, Agent: c.decision.Agent}, use)
				}
			}
		}
		record(c.to.Host, slices.DeleteFunc(slices.Clone(c.Refs), c.isForProxy))
		for _, binding := range c.hosts {
			record(binding.Host, slices.DeleteFunc(slices.Clone(c.Refs), func(ref vault.Ref) bool { return ref.Name != binding.Name }))
		}
		return err
	})
}

func spell(refs []vault.Ref) []string {
	spelled := make([]string, len(refs))
	for i, ref := range refs {
		spelled[i] = ref.String()
	}
	return spelled
}

func (k *Keeper) claim(use Use, callers []events.Process) (claim, error) {
	if len(use.Args) == 0 {
		return claim{}, errors.New("no program was named")
	}
	if use.Run != "" {
		return k.claimForRun(use)
	}
	if use.Host != "" {
		return claim{Use: Use{Refs: use.Refs, Args: use.Args, Dir: use.Dir}, to: events.Binding{Host: use.Host, Plain: use.Plain}}, nil
	}
	if use.Ticket == "" {
		return claim{Use: use, to: events.Binding{Process: use.Process}, decision: k.callOf(use, callers)}, nil
	}
	k.mu.Lock()
	t := k.tickets[use.Ticket]
	k.mu.Unlock()
	if t == nil || t.over(k.Now()) || !t.Matches(use.Args[1:]) {
		return claim{}, errTicket
	}
	// The shell has filled in variables since the command was judged.
	request, err := curl.Parse(use.Args)
	if err != nil {
		return claim{}, err
	}
	if request.Program != t.Program || request.Host != t.Host || request.Plain != t.Plain || !slices.Equal(request.Refs, t.Refs) {
		return claim{}, errTicket
	}
	use.Refs = t.Refs
	return claim{Use: use, to: events.Binding{Host: t.Host, Plain: t.Plain}, decision: t.decision}, nil
}

func (k *Keeper) spend(ticket string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, unspent := k.tickets[ticket]
	delete(k.tickets, ticket)
	return unspent
}

// callOf returns the latest decision that foresaw use, in a session whose agent
// is among callers.
func (k *Keeper) callOf(use Use, callers []events.Process) (decision events.Leaf) {
	k.mu.Lock()
	expected := slices.Clone(k.expected)
	k.mu.Unlock()
	now := k.Now()
	k.Scanner.log.Read(func(state *projections.State) {
		for _, e := range expected {
			session := state.Session(e.decision.Session)
			sameName := func(ref vault.Ref) bool { return ref.Name == e.name }
			if e.over(now) || e.process != use.Process || !slices.ContainsFunc(use.Refs, sameName) || session == nil {
				continue
			}
			// A call that was approved must not wait again because its agent is unknown.
			if slices.Contains(callers, session.Process) || session.Process.PID == 0 && wasApproved(e.decision) {
				decision = e.decision
			}
		}
	})
	return decision
}

func (k *Keeper) checkStored(refs []vault.Ref) error {
	items, err := k.Store.List()
	if err != nil {
		return Explain(err)
	}
	return CheckStored(refs, items)
}

// check returns the names that still need an approval.
func (c claim) check(state *projections.State) (waiting []string, err error) {
	if _, stopped := state.Stopped(state.Session(c.decision.Session)); stopped && c.decision.Session != "" {
		return nil, errors.New("the session has been stopped, so it gets no secret")
	}
	var unbound []string
	for _, ref := range c.Refs {
		if c.isForProxy(ref) {
			continue // the judge rules on each request that would carry it
		}
		wanted := c.to
		wanted.Name = ref.Name
		switch binding, bound := state.Vault.Find(wanted); {
		case !bound && !slices.Contains(unbound, ref.Name):
			unbound = append(unbound, ref.Name)
		case binding.Confirm && !slices.Contains(c.approved, ref.Name) && !slices.Contains(waiting, ref.Name):
			waiting = append(waiting, ref.Name)
		}
	}
	if len(unbound) == 0 {
		return waiting, nil
	}
	flag, place := Place(c.to)
	return nil, fmt.Errorf("%s%s is not bound to %s; to bind it, run at your own terminal: %s",
		vault.Scheme, strings.Join(unbound, ", "+vault.Scheme), place,
		term.Command(slices.Concat([]string{"fwlog", "vault", "allow"}, unbound, []string{"--" + flag, place})...))
}

// maxText keeps a use within an event, whatever JSON makes of its bytes.
const maxText = 2048

func (k *Keeper) describe(c claim) *events.VaultUse {
	record := func(text string) string {
		text = redact.Text(k.Scanner.Mask(c.decision.Session, text))
		if len(text) > maxText {
			return strings.ToValidUTF8(text[:maxText], "") + "…"
		}
		return text
	}
	return &events.VaultUse{
		Process: record(c.Process), Host: c.to.Host, Dir: record(c.Dir),
		Command: record(k.commandOf(c)), Decision: c.decision.Seq,
	}
}

// commandOf spells the program's arguments, without the secrets among them.
func (k *Keeper) commandOf(c claim) string {
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = k.Scanner.Mask(c.decision.Session, arg)
	}
	return term.Command(redact.Args(args)...)
}
