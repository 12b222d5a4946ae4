package e2e

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/effect"
	"github.com/fwlog/fwlog/internal/test/agenttest"
	"github.com/fwlog/fwlog/internal/test/fwtest"
)

// A tool that fwlog does not know is asked about at every call.
func TestEveryToolOfTheRealAgentsIsKnown(t *testing.T) {
	askedOnPurpose := map[agent.Name][]string{
		agent.Claude: {"PowerShell", "self_hosted_runner_spawn_local"},
		agent.Codex:  {"multi_env_copy_file"},
	}
	list := map[agent.Name]func(*testing.T) []string{agent.Claude: claudeToolNames, agent.Codex: codexToolNames, agent.Gemini: geminiToolNames}
	withEachRealAgent(t, func(t *testing.T, name agent.Name) {
		tools := slices.Compact(slices.Sorted(slices.Values(list[name](t))))
		if len(tools) < 15 {
			t.Fatalf("found only the tools %v", tools)
		}
		unknown := slices.DeleteFunc(tools, func(tool string) bool {
			payload := toolCall{tool, fwtest.Object{}}.payload(t, &fwtest.User{Project: "/p"}, name, "call")
			ev, err := agent.Parse(name, []byte(payload), agent.Caller{})
			return err != nil || ev.Call.Kind != effect.Unknown // only a known tool misses its arguments
		})
		if !slices.Equal(unknown, askedOnPurpose[name]) {
			t.Errorf("fwlog does not know %v", unknown)
		}
	})
}

// claudeToolNames reads the type declarations that the program carries, compressed,
// for authors of plugins. A session offers its model only some of the tools.
func claudeToolNames(t *testing.T) []string {
	program, err := os.ReadFile(fwtest.Need(t, "claude"))
	if err != nil {
		t.Fatal(err)
	}
	frames, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer frames.Close()
	const frameMagic = "\x28\xb5\x2f\xfd"
	for end := len(program); ; {
		if end = bytes.LastIndex(program[:end], []byte(frameMagic)); end < 0 || frames.Reset(bytes.NewReader(program[end:])) != nil {
			t.Fatal("the program declares no tools")
		}
		text, _ := io.ReadAll(frames) // what follows a frame is no frame
		if _, inputs, found := strings.Cut(string(text), "\n  interface BuiltinToolInputs {"); found {
			inputs, _, _ = strings.Cut(inputs, "\n  }")
			return submatches(`(?m)^    "?([\w-]+)"?: `, inputs)
		}
	}
}

// codexToolNames has Codex call each tool that is in a namespace, since its hooks
// spell those otherwise than its list does.
func codexToolNames(t *testing.T) (names []string) {
	u := fwtest.New(t)
	u.Must("install", "--agent", "codex")
	u.Must("session", "stop", "--all", "--reason", "no tool is to run")
	u.Write(u.Home+"/.codex/memories/memory_summary.md", "Nothing yet.\n")
	// With this header, Codex takes the scripted model's provider for one that draws.
	args := []string{"-c", `model_providers.mock.http_headers={"x-openai-actor-authorization"="made-up"}`}
	for feature := range strings.FieldsSeq("memories config_tools multi_env_copy_file request_permissions_tool standalone_web_search") {
		args = append(args, "--enable", feature)
	}
	const script = `for (const {name} of ALL_TOOLS)
		if (name.includes("__")) await tools[name]({}).catch(() => {}); else text("tool:" + name)`
	outcome := agenttest.Drive(t, agenttest.Run{
		Agent: agent.Codex, Home: u.Home, Dir: u.Project,
		Args:  append(args, "-c", "memories.dedicated_tools=true", "-c", "memories.generate_memories=false"),
		Steps: []agenttest.Step{agenttest.Tool("exec", strconv.Quote(script))},
	})
	for _, ev := range u.Events(events.TypeDecision, events.TypeMalformed) {
		names = append(names, ev.Tool)
	}
	names = slices.Concat(names, submatches(`tool:(\w+)`, outcome.Results[0].Text), submatches(`"type":"function","name":"(\w+)"`, outcome.Requests))
	fwtest.Contains(t, strings.Join(names, " "), "image_genimagegen", "memoriesadd_ad_hoc_note", "view_image", "spawn_agent")
	return slices.DeleteFunc(names, func(name string) bool { return name == "exec_command" }) // which hooks call Bash
}

func geminiToolNames(t *testing.T) []string {
	u := fwtest.New(t)
	outcome := agenttest.Drive(t, agenttest.Run{Agent: agent.Gemini, Home: u.Home, Dir: u.Project})
	return submatches(`"name":"(\w+)","description"`, outcome.Requests)
}

// submatches returns the first group of each match.
func submatches(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}
