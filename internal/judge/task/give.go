package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/judge/redact"
	"github.com/fwlog/fwlog/projections"
)

// This file makes the evidence that the command line gives. Each function is told
// the log's last event so far, so that a change which comes meanwhile is noticed.

func requirement(t *projections.Task, name string) (policy.Requirement, error) {
	contract, err := policy.ContractOf(t)
	if err != nil {
		return policy.Requirement{}, err
	}
	need, found := contract.Requirement(name)
	if !found {
		return need, fmt.Errorf("the contract asks for no evidence called %q; 'fwlog task status' lists what it asks for", name)
	}
	return need, nil
}

// ToVerify returns the named evidence, or with no names all that has a command.
func ToVerify(t *projections.Task, names []string) (needs []policy.Requirement, err error) {
	for _, name := range names {
		need, err := requirement(t, name)
		if err != nil {
			return nil, err
		}
		if need.Grade != policy.Seen {
			return nil, fmt.Errorf("%s has no command; see 'fwlog task evidence add --help'", need.Name)
		}
		needs = append(needs, need)
	}
	if len(needs) > 0 {
		return needs, nil
	}
	contract, err := policy.ContractOf(t)
	if err != nil {
		return nil, err
	}
	if len(contract.Commands()) == 0 {
		return nil, errors.New("the contract's evidence has no command to run; see 'fwlog task status'")
	}
	return slices.DeleteFunc(contract.Evidence, func(need policy.Requirement) bool { return need.Grade != policy.Seen }), nil
}

// Verify runs a contract's command in its workspace, and returns the event that records how it ended.
func Verify(ctx context.Context, t *projections.Task, need policy.Requirement, last uint64, output io.Writer) (*events.TaskEvidence, error) {
	before, err := trackedFingerprint(ctx, t.Workspace)
	if err != nil {
		return nil, err
	}
	// Agents run commands with bash, and the contract's are read as bash reads them. With -p it takes
	// no functions, options or start-up file from the environment, which could stand in for the command.
	cmd := exec.CommandContext(ctx, "bash", "-p", "-c", need.Command.Text)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = t.Workspace, output, output, time.Second
	err = cmd.Run()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	_, failed := errors.AsType[*exec.ExitError](err)
	if err != nil && !failed {
		return nil, fmt.Errorf("cannot run %s: %w", need.Name, err)
	}
	shown := &events.TaskEvidence{Task: t.Started.Seq, Name: need.Name, After: last, Failed: failed}
	if shown.Files, err = Fingerprint(ctx, t.Workspace); failed {
		return shown, nil
	}
	after, unread := trackedFingerprint(ctx, t.Workspace)
	if after != before {
		shown.Doubt = "a file that git tracks changed while it ran; run it again"
	}
	return shown, cmp.Or(err, unread)
}

// WithArtifact returns the event that gives a file as evidence. Any file would do, so
// one cannot stand for a command.
func WithArtifact(ctx context.Context, t *projections.Task, name, file string, last uint64) (*events.TaskEvidence, error) {
	need, err := requirement(t, name)
	switch {
	case err != nil:
		return nil, err
	case need.Grade == policy.Seen:
		return nil, fmt.Errorf("%s is shown by its command, and not by a file; run 'fwlog task verify'", need.Name)
	case need.Grade == policy.Person:
		return nil, fmt.Errorf("%s needs a person's word, which they give with --word", need.Name)
	}
	artifact, err := hashArtifact(file)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be an artifact: %w", file, err)
	}
	artifact.Path = redact.Text(strings.TrimPrefix(artifact.Path, t.Workspace+"/"))
	files, err := Fingerprint(ctx, t.Workspace)
	return &events.TaskEvidence{Task: t.Started.Seq, Name: need.Name, After: last, Files: files, Artifact: artifact}, err
}

// WithWord returns the event that gives a person's word as evidence.
func WithWord(ctx context.Context, t *projections.Task, name, word string, last uint64) (*events.TaskAttest, error) {
	const longest = 2000
	need, err := requirement(t, name)
	if err != nil {
		return nil, err
	}
	if word == "" || len(word) > longest {
		return nil, fmt.Errorf("say what you have seen, in up to %d bytes", longest)
	}
	files, err := Fingerprint(ctx, t.Workspace)
	return &events.TaskAttest{Task: t.Started.Seq, Name: need.Name, Word: redact.Text(word), After: last, Files: files}, err
}
