//go:build linux && !amd64 && !arm64

package sandbox

const auditArch = 0 // there is no filter, and so no sandbox

var olderWriteCalls []writeCall
