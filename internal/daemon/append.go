package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/daemon/client"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/internal/log/book"
)

// appendExternal records another program's events. It redacts them here, since only
// the daemon can recognise the vault's values.
func (d *daemon) appendExternal(_ context.Context, req request, batch client.External) (first uint64, err error) {
	if err := client.CheckExternal(batch.Type); err != nil {
		return 0, err
	}
	if req.Again {
		if ev, ok := d.log.Find(batch.ID); ok {
			return ev.Seq, nil
		}
	}
	mask := func(text string) string { return d.vault.keeper.Scanner.Mask("", text) }
	if name := string(batch.Type); redact.Text(mask(name)) != name {
		return 0, errors.New("the type holds a secret, and would be copied into the log; choose another")
	}
	drafts := make([]events.Draft, len(batch.Objects))
	leaf := events.Leaf{ID: batch.ID, Time: d.Now()}
	for i, object := range batch.Objects {
		clean, err := redact.JSON(object, mask)
		if err != nil {
			return 0, err
		}
		if drafts[i], err = events.NewDraft(leaf, &events.Custom{Type: batch.Type, JSON: clean}); err != nil {
			return 0, fmt.Errorf("with its secrets redacted: %w", err)
		}
		leaf = events.Leaf{Time: leaf.Time} // the others get ids of their own
	}
	err = d.commit(func(page *book.Page) error {
		first = page.State.Size
		for _, draft := range drafts {
			if _, err := page.AddDraft(draft); err != nil {
				return err
			}
		}
		return nil
	})
	return first, err
}
