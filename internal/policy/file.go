package policy

import (
	"io"
	"os"
)

// ReadFile reads enough of a file, or a pipe, for [Parse] to take or refuse it.
func ReadFile(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, MaxText+1))
	return string(text), err
}
