package gateway

import (
	"bytes"
	"io"
	"strconv"
	"time"
)

// minRetry keeps a server from having its stream opened again without a pause.
const minRetry = 100 * time.Millisecond

// An eventStream is what lasts of server-sent events from one connection to the next.
type eventStream struct {
	lastID string
	retry  time.Duration
}

// read passes the data of each message in body to deliver, until that returns true.
func (s *eventStream) read(body io.Reader, deliver func([]byte) bool) (done bool, err error) {
	lines := newLineReader(body)
	var data []byte
	id, kind := s.lastID, ""
	for {
		line, err := lines.next()
		if err != nil {
			return false, err
		}
		if len(line) == 0 {
			s.lastID = id
			if data = bytes.TrimSpace(data); len(data) > 0 && (kind == "" || kind == "message") && deliver(data) {
				return true, nil
			}
			data, kind = nil, ""
			continue
		}
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		switch string(field) {
		case "data":
			if data = append(append(data, value...), '\n'); len(data) > maxMessage {
				return false, errTooLong
			}
		case "event":
			kind = string(value)
		case "id":
			id = string(value)
		case "retry":
			if ms, err := strconv.ParseUint(string(value), 10, 32); err == nil {
				s.retry = max(time.Duration(ms)*time.Millisecond, minRetry)
			}
		}
	}
}
