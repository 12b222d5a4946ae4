package agent

import (
	"github.com/go-json-experiment/json"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect"
)

// SavedCall describes a call from a transcript, given the tool and input that
// from's hook would have got. server is set where the tool's name does not
// reliably hold it.
func SavedCall(from Name, tool string, server effect.Server, input []byte, dir string) (effect.Call, error) {
	switch {
	case server.Name != "":
		return newCall(mcpTool(server.Name, server.Tool), tool, input, dir)
	case from == Codex:
		return newCall(codexTools.lookup(tool), tool, input, dir)
	case from == Gemini:
		return newCall(geminiTool(&payload{Tool: text(tool)}), tool, input, dir)
	}
	return ClaudeCall(tool, input, dir)
}

// SavedGeminiResult reads what Gemini CLI told the model of a call, as its hook would.
func SavedGeminiResult(kind effect.Kind, told string) (output string, failed bool) {
	var ev Event
	ev.Call.Kind = kind
	response, _ := json.Marshal(told, allowSurrogates) // any string will do
	readGeminiResult(&ev, response)
	return ev.Output, ev.Status == events.Failed
}
