package main

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/fwlog/fwlog/embeddednats"
	"github.com/fwlog/fwlog/internal/sys/home"
	"github.com/fwlog/fwlog/internal/view/audit"
)

func (r *rig) wholeLog(ctx context.Context) ([]row, error) {
	files, err := embeddednats.Store(filepath.Join(string(r.large), "ledger")).Files()
	if err != nil {
		return nil, err
	}
	openssl := r.program("openssl", append([]string{"dgst", "-sha256"}, files...)...)
	runs, err := compare(ctx, 5, openssl, r.command(r.large, "log", "verify"), r.command(r.large, "replay"))
	if err != nil {
		return nil, err
	}
	hash, verify, rebuild := runs[0], runs[1], runs[2]
	rows := []row{
		timeRow("log verify", verify.median(), "openssl dgst -sha256", hash.median(), 3),
		memoryRow("log verify, peak", verify.peak(), 150),
		timeRow("rebuilding all projections", rebuild.median(), "log verify", verify.median(), 2),
		memoryRow("rebuilding, peak", rebuild.peak(), 0),
	}
	searches, err := r.rareSearches(ctx, verify.median())
	if err != nil {
		return nil, err
	}
	for _, log := range r.largeLogs() {
		again, err := r.verifyAgain(ctx, log)
		if err != nil {
			return nil, err
		}
		rows = append(rows, timeRow("verifying 1,000 more in this process, "+sizeOf(log), again, "log verify of "+sizeOf(r.large), verify.median(), 0))
	}
	return append(rows, searches...), nil
}

// verifyAgain times the check that the doctor and the dashboard make, beside a daemon
// that has stored 1,000 events since its last.
func (r *rig) verifyAgain(ctx context.Context, log home.Dir) (time.Duration, error) {
	const more = 1000
	if err := r.work(log, more); err != nil {
		return 0, err
	}
	runs, err := compare(ctx, min(r.rounds, 21), func(ctx context.Context) (sample, error) {
		began := time.Now()
		result, err := audit.Home(ctx, log, audit.Demands{OnlyNew: true})
		if err == nil && (!result.OK || result.Size-result.Trusted.Size < more) {
			err = fmt.Errorf("the check read %d events, and found %v", result.Size-result.Trusted.Size, result.Problems)
		}
		return sample{wall: time.Since(began)}, err
	})
	if err != nil {
		return 0, err
	}
	return runs[0].median(), stopDaemon(log)
}

// rareSearches looks for what one call has touched, with fewer matches than tail would
// stop at.
func (r *rig) rareSearches(ctx context.Context, verify time.Duration) (rows []row, err error) {
	name := fmt.Sprint("rare", time.Now().UnixNano())
	call := hookEvent{Name: "PreToolUse", Session: name, Dir: r.equipped, Tool: "Bash", Call: "toolu_1"}
	call.Input.Command = fmt.Sprintf("curl -o %[1]s.txt https://%[1]s.example/", name)
	if err := r.send(r.large, call); err != nil {
		return nil, err
	}
	if err := stopDaemon(r.large); err != nil {
		return nil, err
	}
	for _, search := range []struct{ what, flag, value string }{
		{"tail --path NAME", "--path", name + ".txt"},
		{"tail --path /PATH", "--path", filepath.Join(r.equipped, name+".txt")},
		{"tail --path GLOB", "--path", name + "*.txt"},
		{"tail --host", "--host", name + ".example"},
		{"tail --session", "--session", name},
	} {
		tail := r.command(r.large, "log", "tail", "--json", search.flag, search.value)
		runs, err := compare(ctx, min(r.rounds, 5), func(ctx context.Context) (sample, error) {
			s, err := tail(ctx)
			if err == nil && !bytes.Contains(s.stdout, []byte(name)) {
				err = fmt.Errorf("%s found nothing", search.what)
			}
			return s, err
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, timeRow(search.what+", a rare match", runs[0].median(), "log verify", verify, 0.1))
	}
	return rows, nil
}

func (r *rig) lookUps(ctx context.Context) ([]row, error) {
	prove := func(log home.Dir, size uint64) contender {
		return r.command(log, "log", "prove", strconv.FormatUint(size/3, 10))
	}
	runs, err := compare(ctx, min(r.rounds, 51),
		r.command(r.small, "log", "tail"), r.command(r.large, "log", "tail"), prove(r.small, smallLog), prove(r.large, r.events))
	if err != nil {
		return nil, err
	}
	small := fmt.Sprint(smallLog, " events")
	return []row{
		timeRow("log tail", runs[1].median(), small, runs[0].median(), 2),
		timeRow("log prove", runs[3].median(), small, runs[2].median(), 2),
	}, nil
}
