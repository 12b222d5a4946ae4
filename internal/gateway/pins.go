package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge"
)

// offer pins parts, and returns for each the hold that it waits under, or "".
func (g *Gateway) offer(ctx context.Context, parts ...judge.Part) (holds []string, err error) {
	for some := range slices.Chunk(parts, judge.MaxOffer) {
		reply, err := g.ask(ctx, Request{Step: StepOffer, Parts: some})
		if err != nil {
			return nil, err
		}
		holds = append(holds, reply.Holds...)
	}
	return holds, nil
}

// checkLaunch keeps a server from starting in another way than it used to.
func (g *Gateway) checkLaunch(ctx context.Context) error {
	// A mistyped command must not become the pin.
	if _, err := g.Server.use(); err != nil {
		return err
	}
	holds, err := g.offer(ctx, judge.Part{Kind: events.PinLaunch, Name: g.Origin.Client, Definition: encode(g.Server.launch())})
	if err == nil && holds[0] != "" {
		err = fmt.Errorf("the MCP server %s was not started, as its command or address has changed; to see how and accept that, run 'fwlog queue approve %s'",
			g.Origin.Server, holds[0])
	}
	return err
}

// pinTools returns a list of tools without those that wait for a person.
func (g *Gateway) pinTools(ctx context.Context, m message, result object) (message, error) {
	tools := decode[[]jsontext.Value](result["tools"])
	var parts []judge.Part
	named := map[string]bool{}
	for _, definition := range tools {
		tool := decode[object](definition)
		// One name has one pin, so a second tool of that name is left out.
		if name := decode[string](tool["name"]); !named[name] {
			named[name] = true
			parts = append(parts, judge.Part{Kind: events.PinTool, Name: name, Definition: definition, Writes: writes(decode[object](tool["annotations"]))})
		}
	}
	holds, err := g.offer(ctx, parts...)
	if err != nil {
		return m, err
	}
	shown := []jsontext.Value{}
	for i, part := range parts {
		if holds[i] == "" {
			shown = append(shown, part.Definition)
		} else {
			g.Notef("the tool %q of %s is hidden until you accept it: fwlog queue approve %s", part.Name, g.Origin.Server, holds[i])
		}
	}
	if len(shown) != len(tools) || result["tools"].Kind() != '[' {
		result["tools"] = encode(shown)
		m = m.with(encode(result))
	}
	return g.screenBeside(ctx, m, result, "tools")
}

// writes reports whether a tool's annotations own up to changing something. A
// server's word that a tool only reads counts for nothing.
func writes(annotations object) bool {
	readOnly := annotations["readOnlyHint"].Kind()
	return readOnly == 'f' || readOnly != 't' && annotations["destructiveHint"].Kind() == 't'
}

// pinInstructions returns a server's greeting without instructions that wait for a person.
func (g *Gateway) pinInstructions(ctx context.Context, m message, result object) (message, error) {
	instructions := result["instructions"]
	if instructions == nil || instructions.Kind() == 'n' {
		instructions = jsontext.Value(judge.NoInstructions)
	}
	holds, err := g.offer(ctx, judge.Part{Kind: events.PinInstructions, Definition: instructions})
	if err != nil {
		return m, err
	}
	if holds[0] != "" {
		g.Notef("the instructions of %s are hidden until you accept them: fwlog queue approve %s", g.Origin.Server, holds[0])
		delete(result, "instructions")
		m = m.with(encode(result))
	}
	return g.screenBeside(ctx, m, result, "instructions")
}

// screenBeside screens all of m's result but the member that is pinned.
func (g *Gateway) screenBeside(ctx context.Context, m message, result object, pinned string) (message, error) {
	rest := maps.Clone(result)
	if delete(rest, pinned); len(rest) == 0 {
		return m, nil
	}
	reply, err := g.ask(ctx, Request{Step: StepScreen, Body: encode(rest)})
	if err != nil || reply.Body == nil {
		return m, err
	}
	screened := object{}
	if maps.Copy(screened, decode[object](reply.Body)); result[pinned] != nil {
		screened[pinned] = result[pinned]
	}
	return m.with(encode(screened)), nil
}
