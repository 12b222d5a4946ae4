package proc

import (
	"net"
	"os"
)

// A Root is another process's root folder. On macOS that is this process's own.
type Root struct{}

// ReceiveRoot reads the first bytes from conn into p.
func ReceiveRoot(conn *net.UnixConn, p []byte) (n int, root *Root, err error) {
	n, err = conn.Read(p)
	return n, nil, err
}

// Stat is [os.Stat].
func (*Root) Stat(path string) (os.FileInfo, error) { return os.Stat(path) }

// Close does nothing.
func (*Root) Close() {}
