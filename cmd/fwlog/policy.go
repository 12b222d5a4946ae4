package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fwlog/fwlog/internal/judge"
	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/durable"
	"github.com/fwlog/fwlog/internal/sys/gitdir"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/sys/textfile"
	"github.com/fwlog/fwlog/projections"
)

func (a *app) policyInitCommand() *cobra.Command {
	var shadow, toStdout bool
	cmd := &cobra.Command{
		Use:     "init",
		Short:   "Write a policy.toml that explains every setting",
		Example: "  fwlog policy init\n  fwlog policy init --shadow    record verdicts, and stop nothing",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			text := policy.Template
			if shadow {
				if text, err = policy.WithShadow(text); err != nil {
					return err
				}
			}
			if toStdout {
				a.printf("%s", text)
				return nil
			}
			dir, err := a.home()
			if err != nil {
				return err
			}
			if _, err := os.Lstat(dir.Policy()); err == nil {
				return fmt.Errorf("%s exists and was left alone; edit it, or see a fresh one with 'fwlog policy init --print'", dir.Policy())
			}
			if err := durable.MkdirAll(string(dir), 0o700); err != nil {
				return err
			}
			if err := durable.WriteFile(dir.Policy(), []byte(text), 0o600); err != nil {
				return err
			}
			a.printf("wrote %s\n", term.Escape(dir.Policy()))
			return nil
		},
	}
	cmd.Flags().BoolVar(&shadow, "shadow", false, `set mode = "shadow"`)
	cmd.Flags().BoolVar(&toStdout, "print", false, "print it, and write nothing")
	return cmd
}

func (a *app) policyShowCommand() *cobra.Command {
	var asJSON, exact bool
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "Show the policy that the next call is judged by, with its defaults",
		Example: "  fwlog policy show\n  fwlog policy show --text    as it was written",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			state, err := a.stateOrEmpty(cmd.Context())
			if err != nil {
				return err
			}
			text, source, err := a.nextPolicy(state)
			if err != nil {
				return err
			}
			inForce, err := policy.Parse(text)
			switch {
			case err != nil:
				return fmt.Errorf("this fwlog cannot read %s (%w); upgrade it, or apply another policy", source, err)
			case exact:
				a.printf("%s", text)
				return nil
			}
			team, err := teamsPartOf(state)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(a.stdout, struct {
					Source string `json:"source"`
					policy.Settings
					DefaultHosts []string   `json:"default_hosts"`
					Team         *teamsPart `json:"team,omitzero"`
				}{source, inForce.Settings(), policy.DefaultHosts(), team})
			}
			settings, err := inForce.Settings().TOML()
			if err != nil {
				return err
			}
			a.printf("# From %s. 'fwlog explain' lists the rules.\n", term.Escape(source))
			if path := repoPolicyHere(); path != "" {
				a.printf("# In this repository, %s may tighten it.\n", term.Escape(path))
			}
			if team != nil {
				a.printf("# The team's policy, at the end, adds to it and binds it.\n")
			}
			a.printf("%s", term.EscapeLines(settings, ""))
			a.printTeamsPart(team)
			return nil
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&exact, "text", false, "print the policy's own text")
	cmd.MarkFlagsMutuallyExclusive("json", "text")
	return cmd
}

// nextPolicy returns the policy that the daemon would judge its next call by,
// and says so when that is not the one in policy.toml.
func (a *app) nextPolicy(state *projections.State) (text, source string, err error) {
	dir, err := a.home()
	if err != nil {
		return "", "", err
	}
	standing := judge.PolicyStanding(dir.Policy(), state)
	source = dir.Policy()
	if warning := standing.Warning(); warning != "" {
		a.notef("%s", warning)
		source = fmt.Sprintf("the policy of event %d", state.Policy.Seq)
	}
	if standing.Text == "" {
		source = "the built-in policy"
	}
	return standing.Text, source, nil
}

// policyToTry returns the policy in the file of a --policy flag, or without one
// that of the next call.
func (a *app) policyToTry(flag string, state *projections.State) (text string, err error) {
	if flag == "" {
		text, _, err = a.nextPolicy(state)
		return text, err
	}
	text, _, err = trialPolicy(flag)
	return text, err
}

// readNamedPolicy reads a file or pipe that the person named, which must exist.
func readNamedPolicy(path string) (string, error) {
	text, err := textfile.ReadFile(path, policy.MaxText)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", withCode(exitUnchecked, fmt.Errorf("there is no file %s; 'fwlog policy init --print' gives one to start from", path))
	case err != nil && !errors.Is(err, textfile.ErrTooLong): // which parsing reports as a fault of the policy
		return "", withCode(exitUnchecked, err)
	}
	return text, nil
}

// trialPolicy reads the file of a --policy flag.
func trialPolicy(path string) (string, *policy.Policy, error) {
	text, err := readNamedPolicy(path)
	if err != nil {
		return "", nil, err
	}
	parsed, err := policy.Parse(text)
	if err = cmp.Or(err, policy.CheckRecordable(text)); err != nil {
		return "", nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, parsed, nil
}

// repoPolicyHere returns the policy of the repository around the working
// directory, or "" if it has none.
func repoPolicyHere() string {
	root, err := os.Getwd()
	if repo, ok := gitdir.Find(root); ok {
		root = repo.Root
	}
	path := filepath.Join(root, policy.RepoFile)
	if _, missing := os.Stat(path); err != nil || missing != nil {
		return ""
	}
	return path
}

// A policyReport is what checking one file found.
type policyReport struct {
	File   string          `json:"file"`
	OK     bool            `json:"ok"`
	Faults []*policy.Error `json:"faults"`
}

func (a *app) policyCheckCommand() *cobra.Command {
	var asJSON, repo, team bool
	var boundary string
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Find the mistakes in a policy file",
		Long: "Find the mistakes in a policy file: by default in the home's policy.toml, and in the\n" +
			".fwlog.toml of the repository that you are in. Exits 1 if there are any.\n\n" +
			"With --within, decide whether FILE allows anything that the boundary does not. Exits 1\n" +
			"with an example if it does, and 3 if that cannot be decided.",
		Example: "  fwlog policy check\n  fwlog policy check new-policy.toml\n  fwlog policy check new-policy.toml --within boundary.toml",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, files []string) (failure error) {
			if cmd.Flags().Changed("within") {
				if len(files) != 1 || boundary == "" {
					return usagef("give one policy and its boundary, as in: fwlog policy check FILE --within BOUNDARY")
				}
				return a.checkWithin(files[0], boundary, team, asJSON)
			}
			named := len(files) > 0
			if len(files) == 0 {
				dir, err := a.home()
				if err != nil {
					return err
				}
				files = slices.DeleteFunc([]string{dir.Policy(), repoPolicyHere()}, func(path string) bool {
					_, err := os.Lstat(path)
					return errors.Is(err, fs.ErrNotExist)
				})
			}
			if len(files) == 0 {
				a.notef("there is no policy file, so the built-in policy applies; 'fwlog policy init' writes one")
			}
			for _, file := range files {
				text, err := readNamedPolicy(file)
				if err != nil {
					return err
				}
				ofRepo := repo || strings.EqualFold(filepath.Base(file), policy.RepoFile)
				faults := policy.Faults(text, ofRepo)
				if named && (team || !ofRepo && policy.IsForTeam(text) && !a.isOwnPolicy(file)) {
					faults = policy.TeamFaults(text)
				}
				if len(faults) > 0 {
					failure = errReported
				}
				if err := a.printPolicyReport(policyReport{file, len(faults) == 0, faults}, asJSON); err != nil {
					return err
				}
			}
			return failure
		},
	}
	jsonFlag(cmd, &asJSON)
	cmd.Flags().BoolVar(&repo, "repo", false, "check FILE as a repository's policy, whatever its name")
	cmd.Flags().BoolVar(&team, "team", false, "check FILE as a team's policy, even if it uses none of a team's own keys")
	cmd.Flags().StringVar(&boundary, "within", "", "compare FILE with the policy in `BOUNDARY`")
	cmd.MarkFlagsMutuallyExclusive("repo", "team")
	cmd.MarkFlagsMutuallyExclusive("repo", "within")
	return cmd
}

// isOwnPolicy reports whether path is the home's policy.toml.
func (a *app) isOwnPolicy(path string) bool {
	dir, err := a.home()
	absolute, _ := filepath.Abs(path) // without a working directory it is "", which is no home's
	return err == nil && absolute == dir.Policy()
}

func (a *app) printPolicyReport(report policyReport, asJSON bool) error {
	if asJSON {
		return writeJSON(a.stdout, report)
	}
	if report.OK {
		a.printf("%s: ok\n", term.Escape(report.File))
	}
	for _, fault := range report.Faults {
		a.notef("%s: %s", report.File, term.Escape(fault.Error()))
	}
	return nil
}
