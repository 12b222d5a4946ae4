// Package version names the release that both programs belong to.
package version

// Release is a semantic version. The release script sets it with the linker.
var Release = "v0.2.0"
