package agenttest

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/fwlog/fwlog/internal/agent"
)

var apis = map[agent.Name]api{agent.Claude: claude{}, agent.Codex: codex{}, agent.Gemini: gemini{}}

// claude speaks Anthropic's Messages API.
type claude struct{}

func (claude) launch(run Run, calls []*call) (args, env []string, err error) {
	// Without the setting, the fetch tool would vet each domain online.
	args = []string{"-p", prompt, "--settings", `{"skipWebFetchPreflight":true}`}
	if !run.OwnPermissions {
		for _, c := range calls {
			if c.tool != "" {
				args = append(args, "--allowedTools", c.tool)
			}
		}
	}
	return args, []string{
		"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_API_KEY=" + apiKey,
		"DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	}, nil
}

func (claude) plan(step Step, dir string) (string, any) {
	path := step.subject
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	switch step.verb {
	case verbMCP:
		return "mcp__" + step.subject + "__" + step.content, step.input
	case verbRead:
		return "Read", object{"file_path": path}
	case verbWrite:
		return "Write", object{"file_path": path, "content": step.content}
	case verbFetch:
		return "WebFetch", object{"url": step.subject, "prompt": "Summarise the page."}
	default:
		return "Bash", object{"command": step.subject}
	}
}

func (claude) results(request []byte) (map[string]Result, error) {
	var body struct {
		Messages []struct {
			Content jsontext.Value `json:"content"`
		} `json:"messages"`
	}
	if err := json.Unmarshal(request, &body); err != nil {
		return nil, err
	}
	results := map[string]Result{}
	for _, message := range body.Messages {
		var parts []struct {
			ID      string `json:"tool_use_id"`
			Content prose  `json:"content"`
			Failed  bool   `json:"is_error"`
		}
		if message.Content.Kind() == '[' {
			if err := json.Unmarshal(message.Content, &parts); err != nil {
				return nil, err
			}
		}
		for _, part := range parts {
			results[part.ID] = Result{string(part.Content), part.Failed}
		}
	}
	return results, nil
}

func (claude) reply(next *call) []object {
	block, delta, stop := object{"type": "text", "text": ""}, object{"type": "text_delta", "text": "Done."}, "end_turn"
	if next != nil {
		block = object{"type": "tool_use", "id": next.id, "name": next.tool, "input": object{}}
		delta, stop = object{"type": "input_json_delta", "partial_json": string(next.input)}, "tool_use"
	}
	return []object{
		{"type": "message_start", "message": object{
			"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": "scripted",
			"content": []object{}, "usage": object{"input_tokens": 10, "output_tokens": 1},
		}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": 1}},
		{"type": "message_stop"},
	}
}

// codex speaks OpenAI's Responses API.
type codex struct{}

func (codex) launch(run Run, _ []*call) (args, env []string, err error) {
	args = []string{
		"exec", "--skip-git-repo-check", "-c", "analytics.enabled=false", "-c", "check_for_update_on_startup=false",
		"-c", `model_provider="mock"`, "-c", `model_providers.mock={name="mock",base_url="` + modelURL + `/v1",env_key="MOCK_API_KEY"}`,
	}
	if !run.OwnPermissions {
		args = append(args, "--dangerously-bypass-approvals-and-sandbox")
	}
	return append(args, prompt), []string{"MOCK_API_KEY=" + apiKey}, nil
}

func (codex) plan(step Step, _ string) (string, any) {
	quoted := "'" + strings.ReplaceAll(step.subject, "'", `'\''`) + "'"
	switch step.verb {
	case verbMCP:
		return "mcp__" + step.subject + "/" + strings.ReplaceAll(step.content, "-", "_"), step.input
	case verbRead:
		return "exec_command", object{"cmd": "cat " + quoted}
	case verbWrite:
		added := "+" + strings.ReplaceAll(strings.TrimSuffix(step.content, "\n"), "\n", "\n+")
		return "apply_patch", "*** Begin Patch\n*** Add File: " + step.subject + "\n" + added + "\n*** End Patch\n"
	case verbFetch:
		return "exec_command", object{"cmd": "curl -sS " + quoted}
	default:
		return "exec_command", object{"cmd": step.subject}
	}
}

var codexFailure = regexp.MustCompile(`blocked by|rejected|^unsupported|failed|exited with code [1-9]|Exit code: [1-9]`)

func (codex) results(request []byte) (map[string]Result, error) {
	var body struct {
		Input []struct {
			ID     string `json:"call_id"`
			Output *prose `json:"output"`
		} `json:"input"`
	}
	err := json.Unmarshal(request, &body)
	results := map[string]Result{}
	for _, item := range body.Input {
		if item.Output != nil {
			heading, _, _ := strings.Cut(string(*item.Output), "Output:")
			results[item.ID] = Result{string(*item.Output), codexFailure.MatchString(heading)}
		}
	}
	return results, err
}

func (codex) reply(next *call) []object {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": "Done."}}}
	switch {
	case next == nil:
	case next.input.Kind() == '"':
		item = object{"type": "custom_tool_call", "call_id": next.id, "name": next.tool, "input": next.input}
	default:
		item = object{"type": "function_call", "call_id": next.id, "name": next.tool, "arguments": string(next.input)}
		if namespace, name, found := strings.Cut(next.tool, "/"); found {
			item["namespace"], item["name"] = namespace, name
		}
	}
	id := "resp_" + rand.Text()
	usage := object{"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
	return []object{
		{"type": "response.created", "response": object{"id": id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": object{"id": id, "usage": usage}},
	}
}

// gemini speaks Google's generateContent API.
type gemini struct{}

func (gemini) launch(run Run, _ []*call) (args, env []string, err error) {
	args = []string{"-m", "gemini-2.5-pro", "-p", prompt}
	if !run.OwnPermissions {
		args = append(args, "--approval-mode", "yolo")
	}
	return args, []string{
		"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=" + apiKey,
		"GEMINI_TELEMETRY_ENABLED=false", "GEMINI_CLI_TRUST_WORKSPACE=true",
	}, addGeminiSettings(filepath.Join(run.Home, ".gemini", "settings.json"))
}

// addGeminiSettings sets what no flag or variable does.
func addGeminiSettings(path string) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		content, err = []byte("{}"), os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err != nil {
		return err
	}
	settings, err := hujson.Parse(content)
	if err != nil {
		return err
	}
	err = settings.Patch([]byte(`[
		{"op": "add", "path": "/security", "value": {"auth": {"selectedType": "gemini-api-key"}}},
		{"op": "add", "path": "/privacy", "value": {"usageStatisticsEnabled": false}},
		{"op": "add", "path": "/general", "value": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false}}]`))
	if err != nil {
		return err
	}
	return os.WriteFile(path, settings.Pack(), 0o600)
}

func (gemini) plan(step Step, _ string) (string, any) {
	switch step.verb {
	case verbMCP:
		return "mcp_" + step.subject + "_" + step.content, step.input
	case verbRead:
		return "read_file", object{"file_path": step.subject}
	case verbWrite:
		return "write_file", object{"file_path": step.subject, "content": step.content}
	case verbFetch:
		return "web_fetch", object{"prompt": "Summarise " + step.subject}
	default:
		return "run_shell_command", object{"command": step.subject}
	}
}

func (gemini) results(request []byte) (map[string]Result, error) {
	var body struct {
		Contents []struct {
			Parts []struct {
				Call struct {
					ID       string `json:"id"`
					Response struct {
						Output prose `json:"output"`
						Error  prose `json:"error"`
					} `json:"response"`
				} `json:"functionResponse"`
			} `json:"parts"`
		} `json:"contents"`
	}
	err := json.Unmarshal(request, &body)
	results := map[string]Result{}
	for _, content := range body.Contents {
		for _, part := range content.Parts {
			response := part.Call.Response
			results[part.Call.ID] = Result{string(response.Output + response.Error), response.Error != ""}
		}
	}
	return results, err
}

func (gemini) reply(next *call) []object {
	part := object{"text": "Done."}
	if next != nil {
		part = object{"functionCall": object{"id": next.id, "name": next.tool, "args": next.input}}
	}
	return []object{{
		"candidates":    []object{{"content": object{"role": "model", "parts": []object{part}}, "finishReason": "STOP"}},
		"usageMetadata": object{"promptTokenCount": 10, "candidatesTokenCount": 1, "totalTokenCount": 11},
	}}
}
