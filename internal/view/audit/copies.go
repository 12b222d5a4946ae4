package audit

import (
	"context"
	"errors"
	"fmt"

	"github.com/fwlog/fwlog/internal/log/store"
	"github.com/fwlog/fwlog/internal/offsite/remote"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/projections"
)

// A Copy is a remote that holds the log's first Size events as the home does.
type Copy struct {
	Name string
	Size uint64
}

// Compare holds the home's log against its copies at sites. The error names those
// that could not be read, which says nothing for or against the log.
func (r *Result) Compare(ctx context.Context, dir home.Dir, state *projections.State, sites []remote.Site) error {
	var unread []error
	for _, site := range sites {
		comparison, err := compare(ctx, dir, state, site)
		if known := state.Offsite.Remotes[site.Name]; known != nil && !known.Diverged.IsZero() && comparison.Problem == "" {
			comparison.Problem = fmt.Sprintf("event %d records that its copy was no prefix of this log; if that has been mended, add it again", known.Diverged.Seq)
		}
		if err == nil && comparison.Copied == 0 {
			err = errors.New("it holds none of this log; run 'fwlog remote sync'")
		}
		switch {
		case comparison.Problem != "":
			r.failf("remote %s: %s", site.Name, comparison.Problem)
			r.Advice = "'fwlog remote restore' keeps the local files as evidence and carries on from the copy"
		case err != nil:
			unread = append(unread, fmt.Errorf("could not verify against the remote %s: %w", site.Name, err))
		default:
			r.Copies = append(r.Copies, Copy{site.Name, comparison.Copied})
		}
	}
	return errors.Join(unread...)
}

func compare(ctx context.Context, dir home.Dir, state *projections.State, site remote.Site) (remote.Comparison, error) {
	log, err := store.OpenLog(dir)
	if err != nil {
		return remote.Comparison{}, err
	}
	defer log.Close()
	conn, err := remote.Dial(ctx, site.Access)
	if err != nil {
		return remote.Comparison{}, err
	}
	defer conn.Close()
	return conn.Compare(ctx, log, state.Keys, site.LastCopied)
}
