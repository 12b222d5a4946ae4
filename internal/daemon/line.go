package daemon

import (
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fwlog/fwlog/internal/daemon/wire"
)

// A line is the connection to a client that waits for its reply.
type line struct {
	conn *net.UnixConn
	// onLost, if a handler sets it, runs when the reply could not be handed over.
	onLost func()
}

// hungUp reports, without waiting, whether the client has gone.
func (l *line) hungUp() (gone bool) {
	raw, err := l.conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
			gone = n == 0 && err == nil
		})
	}
	return gone || err != nil
}

func (l *line) reply(reply wire.Reply) {
	err := l.conn.SetDeadline(time.Now().Add(transferTime))
	if err == nil {
		err = wire.WriteReply(l.conn, reply)
	}
	if err != nil && l.onLost != nil {
		l.onLost()
	}
}
