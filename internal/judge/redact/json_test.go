package redact

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var jsonCases = func() map[string]string {
	token := "ghp_" + "Zx81kQp0TmW4vLc7NbY2sHd9RfG5aJe3UoI6"
	return map[string]string{
		`{"a":"use ` + token + ` here"}`:                        `{"a":"use [redacted] here"}`,
		`{"a":"\u0067` + token[1:] + `"}`:                       `{"a":"[redacted]"}`,
		`{"` + token + `":1,"` + token[:39] + `7":2}`:           `{"[redacted]":1,"[redacted] 1":2}`,
		`{"db": {"password": "two \"words\""}}`:                 `{"db":{"password":"[redacted]"}}`,
		`{"password":48151623}`:                                 `{"password":"[redacted]"}`,
		`{"api_key":["k3v9x0q2m7w1","z8n4b6c2d0f5"]}`:           `{"api_key":["[redacted]","[redacted]"]}`,
		`{"Authorization":"Bearer k3v9x0q2m7w1"}`:               `{"Authorization":"Bearer [redacted]"}`,
		`[{"name":"DB_PASSWORD","value":"hunter22"}]`:           `[{"name":"DB_PASSWORD","value":"[redacted]"}]`,
		`{"argv":["deploy","--password","hunter22",3,"x"]}`:     `{"argv":["deploy","--password","[redacted]",3,"x"]}`,
		`{"run":"API_TOKEN=k3v9x0q2m7w1 make\nls"}`:             `{"run":"API_TOKEN=[redacted] make\nls"}`,
		`{"url":"postgres://app:hunter22@db.example/shop"}`:     `{"url":"postgres://app:[redacted]@db.example/shop"}`,
		`{"note":"it is 777000777","pin":777000777}`:            `{"note":"it is vault://pin","pin":"[redacted]"}`,
		`{"input_tokens":1234,"id":12345678901234567890.50}`:    "",
		`{"name":"web","value":"blue","token":"$TOKEN"}`:        "",
		`{"password":null,"secret":false,"a":[[],{}],"b":"{["}`: "",
	}
}()

func maskPin(text string) string { return strings.ReplaceAll(text, "777000777", "vault://pin") }

func TestJSONLosesItsSecretsAndKeepsItsShape(t *testing.T) {
	for input, want := range jsonCases {
		if want == "" {
			want = input
		}
		if got, err := JSON([]byte(input), maskPin); string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", input, got, err, want)
		}
	}
}

func FuzzJSON(f *testing.F) {
	for input := range jsonCases {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		got, err := JSON(input, maskPin)
		if err == nil && !jsontext.Value(got).IsValid() || err != nil && jsontext.Value(input).IsValid() {
			t.Errorf("%q gives %q, %v", input, got, err)
		}
	})
}
