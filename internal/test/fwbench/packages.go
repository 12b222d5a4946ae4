package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/home"
)

// manyAdvisories is about as many as OSV has of malicious packages.
const manyAdvisories = 250_000

func writeAdvisories(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	export := bufio.NewWriter(file)
	for i := range manyAdvisories {
		fmt.Fprintf(export, `{"id":"MAL-2026-%d","affected":[{"package":{"ecosystem":"npm","name":"malicious-package-%[1]d"},`+
			`"ranges":[{"type":"SEMVER","events":[{"introduced":"0"}]}]}]}`+"\n", i)
	}
	return errors.Join(export.Flush(), file.Close())
}

func (r *rig) indexPackages(ctx context.Context, log home.Dir) (sample, error) {
	return r.command(log, "packages", "update", "--from", r.advisories, "--json")(ctx)
}

// packages measures what an index costs, by two daemons that differ only in
// having one. The installs are only judged.
func (r *rig) packages(ctx context.Context) (rows []row, err error) {
	plain, indexed := *r, *r
	plain.empty, indexed.empty = home.Dir(filepath.Join(r.scratch, "log-plain")), home.Dir(filepath.Join(r.scratch, "log-indexed"))
	defer func() { err = errors.Join(err, stopDaemon(plain.empty), stopDaemon(indexed.empty)) }()
	updated, err := r.indexPackages(ctx, indexed.empty)
	if err != nil {
		return nil, err
	}
	alone, err := r.lookUpAlone(ctx, indexed.empty, updated.stdout)
	if err != nil {
		return nil, err
	}
	installs := func(r *rig) contender {
		round := 0
		return func(ctx context.Context) (sample, error) {
			round++
			return r.judge(ctx, r.project, "Bash", toolInput{Command: fmt.Sprint("npm install ordinary-package-", round)}, "")
		}
	}
	runs, err := compare(ctx, r.rounds, installs(&plain), installs(&indexed))
	if err != nil {
		return nil, err
	}
	if s, _ := indexed.judge(ctx, r.project, "Bash", toolInput{Command: "npm install malicious-package-7"}, ""); !bytes.Contains(s.stdout, []byte("MAL-2026-7")) {
		return nil, fmt.Errorf("the index is not in force: fwhook answered %q", s.stdout)
	}
	time.Sleep(5 * time.Second)
	without, err := r.resident(ctx, plain.empty)
	if err != nil {
		return nil, err
	}
	with, err := r.resident(ctx, indexed.empty)
	return []row{
		{
			what: "a look-up among 250,000 advisories adds, p50", measured: short(runs[1].median()), baseline: "no index, " + short(runs[0].median()),
			value: (runs[1].median() - runs[0].median()).Seconds() * 1000, unit: " ms", atMost: 0.2,
		},
		{what: "the look-up alone, with that of near misses, p50", value: alone.Seconds() * 1000, unit: " ms", atMost: 0.2},
		memoryRow("the index adds to the idle daemon", with-without, 10),
	}, err
}

// lookUpAlone times the checks of one name in this process, without the noise of
// a hook's fsync. event is what the update printed.
func (r *rig) lookUpAlone(ctx context.Context, dir home.Dir, event []byte) (time.Duration, error) {
	var index events.PackageIndex
	if err := json.Unmarshal(event, &index); err != nil {
		return 0, err
	}
	store, round := packages.NewStore(string(dir)), 0
	runs, err := compare(ctx, r.rounds, func(context.Context) (sample, error) {
		round++
		p, began := packages.Package{Ecosystem: packages.NPM, Name: fmt.Sprint("ordinary-", round)}, time.Now()
		_, err := store.Check(index.Digest, []packages.Package{p}, began)
		packages.Meant(p, nil)
		return sample{wall: time.Since(began)}, err
	})
	if err != nil {
		return 0, err
	}
	return runs[0].median(), nil
}
