package wire

import "os"

// withRoot has nothing to add on macOS, where all processes see the same files.
type withRoot struct{ *os.File }
