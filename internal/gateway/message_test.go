package gateway

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
)

// What is relayed is one line, and reads as the message that was judged.
func FuzzParse(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"s":"\ud83d"},"_meta":{"callId":"c"}}}`)
	f.Add("{\"id\":\"1\",\"result\":\r{\"id\":2,\"result\":{}}\r}")
	f.Add(`{"id":1,"method":"prompts/get","params":{"name":7}}`)
	f.Add(`{"id":1,"id":2,"error":{}}`)
	f.Fuzz(func(t *testing.T, line string) {
		data := []byte(line)
		m, err := parse(data)
		if string(data) != line {
			t.Fatal("parse changed its input")
		}
		if err != nil {
			if answer := failure(m.ID, codeInvalid, err.Error()).bytes(); !jsontext.Value(answer).IsValid(lenient) {
				t.Fatalf("the refusal is %s", answer)
			}
			return
		}
		for _, relayed := range [][]byte{m.bytes(), m.with(*m.body()).bytes()} {
			again, err := parse(relayed)
			if err != nil || bytes.ContainsAny(relayed, "\r\n") || again.key() != m.key() || again.Method != m.Method {
				t.Fatalf("it is relayed as %q: %v", relayed, err)
			}
			if call := callOf(m); call != nil && keyOfCall(call) != keyOfCall(callOf(again)) {
				t.Fatalf("it is relayed as another call, %q", relayed)
			}
		}
	})
}

func FuzzEventStream(f *testing.F) {
	f.Add("id: 1\nretry: 0\ndata: a\ndata:b\r\n\r\nevent: other\ndata: c\n\n", "{}")
	f.Fuzz(func(t *testing.T, before, data string) {
		if data = strings.TrimSpace(data); data == "" || strings.ContainsAny(data, "\r\n") {
			return
		}
		var last string
		stream := eventStream{retry: minRetry}
		_, _ = stream.read(strings.NewReader(before+"\n\nid: end\ndata: "+data+"\n\ndata: cut off"), func(data []byte) bool {
			last = string(data)
			return false
		})
		if last != data || stream.lastID != "end" || stream.retry < minRetry {
			t.Errorf("the last event is %q, and the stream %+v", last, stream)
		}
	})
}

func TestARequestIsRepeatedInItsHeaders(t *testing.T) {
	schema := `{"properties":{"region":{"x-mcp-header":"Region"},"any":true,"bad":{"x-mcp-header":"a b"},"absent":{"x-mcp-header":"Absent"},
		"options":{"properties":{"limit":{"x-mcp-header":"Limit"},"dry":{"x-mcp-header":"Dry"}}}}}`
	p := params{name: "größe", arguments: jsontext.Value(`{"region":"a\r\nHost: b","bad":"x","options":{"limit":1e3,"dry":false}}`)}
	want := map[string][]string{
		"Mcp-Method": {"tools/call"}, "Mcp-Name": {"=?base64?Z3LDtsOfZQ==?="},
		"Mcp-Param-Region": {"=?base64?YQ0KSG9zdDogYg==?="}, "Mcp-Param-Limit": {"1000"}, "Mcp-Param-Dry": {"false"},
	}
	if diff := cmp.Diff(want, map[string][]string(routingHeader(methodCallTool, p, mirrorsOf(jsontext.Value(schema), nil)))); diff != "" {
		t.Error(diff)
	}
}
