package jsonc

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Sharing returns an option for decoding data that lets each [jsontext.Value] be a part
// of data rather than a copy, since a hook's payload can have 32 MiB and is taken apart
// several times. Nothing may then format such a value in place, or decode into it.
func Sharing(data []byte) json.Options {
	const cheaperToCopy = 64 << 10
	if len(data) <= cheaperToCopy {
		return nil
	}
	return json.WithUnmarshalers(json.UnmarshalFromFunc(func(dec *jsontext.Decoder, value *jsontext.Value) error {
		read, err := dec.ReadValue()
		if end := int(dec.InputOffset()); err == nil {
			*value = data[end-len(read) : end : end]
		}
		return err
	}))
}
