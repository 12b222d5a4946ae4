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

// A ticket lets one curl command that was judged have its values, once.
type ticket struct {
	curl.Invocation
	decision events.Leaf
	period
}

// An expectedUse is a "fwlog run" in a call that was judged. It allows nothing,
// and only ties the use to that call in the log.
type expectedUse struct {
	ref, process string
	decision     events.Leaf
	period
}

// Expect notes the uses in a call that may run, and returns its command with a
// ticket for each curl that needs one, or "" if none does.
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
		if isUse(e) && e.Path != "" {
			k.expected = append(k.expected, expectedUse{e.Target, e.Path, decision.Leaf, life})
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

var errTicket = errors.New("this ticket was used already, has expired, or is for another command; run the plain curl command again, once for each request")

// A claim is a use and what it rests on.
type claim struct {
	Use
	// to is a binding with no name.
	to       events.Binding
	decision events.Leaf
}

// Use records a use and then returns its values. callers are the process that
// asks and its ancestors.
func (k *Keeper) Use(req Keyed[Use], callers []events.Process) (Reply, error) {
	c, err := k.claim(req.Request, callers)
	if err == nil {
		// Nobody should type a passphrase only to be refused.
		err = k.checkStored(c.Refs)
	}
	if err == nil {
		k.Scanner.log.Read(func(state *projections.State) { err = c.check(state) })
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
	if c.Ticket != "" && !k.spend(c.Ticket) {
		return Reply{}, errTicket
	}
	use := k.describe(c)
	err = k.Commit(func(page *book.Page) error {
		if err := c.check(page.State); err != nil {
			return err
		}
		_, err := page.Add(events.Leaf{Time: k.Now(), Session: c.decision.Session, Agent: c.decision.Agent}, use)
		return err
	})
	if err != nil {
		return Reply{}, err
	}
	return Reply{Values: values}, nil
}

func (k *Keeper) claim(use Use, callers []events.Process) (claim, error) {
	if len(use.Args) == 0 {
		return claim{}, errors.New("no program was named")
	}
	if use.Ticket == "" {
		return claim{use, events.Binding{Process: use.Process}, k.callOf(use, callers)}, nil
	}
	k.mu.Lock()
	t := k.tickets[use.Ticket]
	k.mu.Unlock()
	if t == nil || t.over(k.Now()) || !t.Matches(use.Args[1:]) {
		return claim{}, errTicket
	}
	// The shell has filled in variables since the command was judged.
	request, err := curl.Parse(use.Args[1:])
	if err != nil {
		return claim{}, err
	}
	if request.Host != t.Host || request.Plain != t.Plain || !slices.Equal(request.Refs, t.Refs) {
		return claim{}, errTicket
	}
	use.Refs = t.Refs
	return claim{use, events.Binding{Host: t.Host, Plain: t.Plain}, t.decision}, nil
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
			sameRef := func(ref vault.Ref) bool { return ref.String() == e.ref }
			if !e.over(now) && e.process == use.Process && slices.ContainsFunc(use.Refs, sameRef) &&
				session != nil && slices.Contains(callers, session.Process) {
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
	for _, ref := range refs {
		if !slices.ContainsFunc(items, func(item vault.Item) bool { return item.Ref == ref }) {
			return Missing(ref, items)
		}
	}
	return nil
}

func (c claim) check(state *projections.State) error {
	if _, stopped := state.Stopped(state.Session(c.decision.Session)); stopped && c.decision.Session != "" {
		return errors.New("the session has been stopped, so it gets no secret")
	}
	var unbound []string
	for _, ref := range c.Refs {
		binding := c.to
		binding.Name = ref.Name
		if !state.Vault.Allows(binding) && !slices.Contains(unbound, ref.Name) {
			unbound = append(unbound, ref.Name)
		}
	}
	if len(unbound) == 0 {
		return nil
	}
	flag, place := Place(c.to)
	return fmt.Errorf("%s%s is not bound to %s; to bind it, run at your own terminal: %s",
		vault.Scheme, strings.Join(unbound, ", "+vault.Scheme), place,
		term.Command(slices.Concat([]string{"fwlog", "vault", "allow"}, unbound, []string{"--" + flag, place})...))
}

// maxText keeps a use within an event, whatever JSON makes of its bytes.
const maxText = 2048

func (k *Keeper) describe(c claim) *events.VaultUse {
	mask := func(text string) string { return k.Scanner.Mask(c.decision.Session, text) }
	record := func(text string) string {
		text = redact.Text(mask(text))
		if len(text) > maxText {
			return strings.ToValidUTF8(text[:maxText], "") + "…"
		}
		return text
	}
	args := make([]string, len(c.Args))
	for i, arg := range c.Args {
		args[i] = mask(arg)
	}
	use := &events.VaultUse{
		Process: record(c.Process), Host: c.to.Host, Dir: record(c.Dir),
		Command: record(term.Command(redact.Args(args)...)), Decision: c.decision.Seq,
	}
	for _, ref := range c.Refs {
		use.Refs = append(use.Refs, ref.String())
	}
	return use
}
