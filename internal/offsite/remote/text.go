package remote

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/textfile"
)

const maxText = 16 << 20

// ReadText reads a file that a person saved, with its lines ending in \n.
func ReadText(path string) (string, error) {
	text, err := textfile.ReadFile(path, maxText)
	if errors.Is(err, textfile.ErrTooLong) {
		return "", fmt.Errorf("%s is larger than %d MiB: is it the right file?", path, maxText>>20)
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), err
}
