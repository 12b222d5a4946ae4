package sandbox

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

var olderWriteCalls = []writeCall{{number: unix.SYS_RENAMEAT, change: replaces, dir: 3, path: 4}}
