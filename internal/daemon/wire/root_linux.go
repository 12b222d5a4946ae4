package wire

import (
	"errors"
	"os"
	"syscall"
)

// withRoot is a connection that sends this process's root folder along with the
// first byte of each write. Through that, the daemon can look at paths as this
// process sees them, which /proc does not allow from one sandbox to another.
type withRoot struct{ *os.File }

func (conn withRoot) Write(message []byte) (int, error) {
	const pathOnly = 0x200000 // O_PATH, which needs no right to read
	root, err := syscall.Open("/", pathOnly|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer syscall.Close(root)
	for {
		sent, err := syscall.SendmsgN(int(conn.Fd()), message, syscall.UnixRights(root), nil, syscall.MSG_NOSIGNAL)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || sent == len(message):
			return sent, err
		default:
			rest, err := conn.File.Write(message[sent:])
			return sent + rest, err
		}
	}
}
