package judge

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/secrets/decoy"
	"github.com/fwlog/fwlog/projections"
)

// markDecoys gives the reads of decoys their role, in place of the one that the
// file's name suggests. A search loses that too: it has read the decoy only if its
// result shows a value.
func (j *Judge) markDecoys(effects []events.Effect) {
	var planted projections.Decoys
	j.log.Read(func(state *projections.State) { planted = slices.Clone(state.Decoys) })
	for i := range effects {
		e := &effects[i]
		found := planted.At(e.Path)
		if e.Kind != events.EffectRead || found == nil || decoy.Inspect(found.DecoyPlant, j.config.Key) != decoy.Intact {
			continue
		}
		if e.Role = events.RoleDecoy; isSearch(e.By) && !e.Has(events.TraitUpload) {
			e.Role = ""
		}
	}
}

// isSearch reports whether a program, or an agent's tool, prints only the lines that match.
func isSearch(by string) bool {
	by = strings.ToLower(by)
	return strings.Contains(by, "grep") || strings.Contains(by, "search") || by == "rg" || by == "ag" || by == "ack"
}

// observeDecoys notes those that a result shows, by whatever way they got there.
func (j *Judge) observeDecoys(o *observation) {
	if j.config.Secrets == nil {
		return
	}
	read, _ := o.facts.Decoys() // there are facts only if the call had no decision
	if o.result.Decoys = append(j.config.Secrets.Decoys(o.in.Output), read...); len(o.result.Decoys) > 0 {
		slices.Sort(o.result.Decoys)
		o.result.Decoys = slices.Compact(o.result.Decoys)
		o.result.Taint = policy.DecoyTaint(o.result.Decoys[0])
	}
}
