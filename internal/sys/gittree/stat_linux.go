package gittree

import (
	"io/fs"
	"syscall"
	"time"
)

func statOf(info fs.FileInfo) stat {
	return stat{info.Size(), info.ModTime(), time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix())}
}
