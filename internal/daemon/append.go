package daemon

import (
	"context"
	"errors"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/log/book"
)

// appendExternal records another program's events. It redacts them here, since only
// the daemon can recognise the vault's values.
func (d *daemon) appendExternal(_ context.Context, req request, batch client.External) (client.Appended, error) {
	drafts, err := d.draftExternal(batch)
	if err != nil || len(drafts) == 0 {
		return client.Appended{}, err
	}
	done := client.Appended{Count: len(drafts)}
	if req.Again {
		if ev, ok := d.log.Find(batch.ID); ok {
			done.First = ev.Seq
			return done, nil
		}
	}
	err = d.commit(func(page *book.Page) error {
		done.First = page.State.Size
		for _, draft := range drafts {
			if _, err := page.AddDraft(draft); err != nil {
				return err
			}
		}
		return nil
	})
	return done, err
}

// draftExternal stops at the first object that no longer fits an event once it is redacted.
func (d *daemon) draftExternal(batch client.External) (drafts []events.Draft, err error) {
	if err := client.CheckExternal(batch.Type); err != nil {
		return nil, err
	}
	mask := func(text string) string { return d.vault.keeper.Scanner.Mask("", text) }
	if name := string(batch.Type); redact.Text(mask(name)) != name {
		return nil, errors.New("the type holds a secret, and would be copied into the log; choose another")
	}
	leaf := events.Leaf{ID: batch.ID, Time: d.Now()}
	for _, object := range batch.Objects {
		clean, err := redact.JSON(object, mask)
		if err != nil {
			return nil, err
		}
		draft, err := events.NewDraft(leaf, &events.Custom{Type: batch.Type, JSON: clean})
		if errors.Is(err, events.ErrTooLarge) {
			break
		} else if err != nil {
			return nil, err
		}
		drafts = append(drafts, draft)
		leaf = events.Leaf{Time: leaf.Time} // the others get ids of their own
	}
	return drafts, nil
}
