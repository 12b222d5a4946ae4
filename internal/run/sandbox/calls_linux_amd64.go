package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

var olderWriteCalls = []writeCall{
	{number: unix.SYS_OPEN, change: opens, path: 1, flags: 2},
	{number: unix.SYS_CREAT, change: opens, path: 1},
	{number: unix.SYS_MKDIR, change: makes, path: 1},
	{number: unix.SYS_SYMLINK, change: makes, path: 2},
	{number: unix.SYS_LINK, change: makes, path: 2},
	{number: unix.SYS_RENAME, change: replaces, path: 2},
	{number: unix.SYS_RENAMEAT, change: replaces, dir: 3, path: 4},
	{number: unix.SYS_UNLINK, change: alters, path: 1},
	{number: unix.SYS_RMDIR, change: alters, path: 1},
	{number: unix.SYS_CHMOD, change: alters, path: 1},
}
