package compat

import (
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func checkAPI(t *testing.T, c comparison) {
	for _, change := range apidiff.ModuleChanges(publicAPI(t, c.released), publicAPI(t, c.current)).Changes {
		if !change.Compatible {
			t.Error(change.Message)
		}
	}
}

func publicAPI(t *testing.T, b build) *apidiff.Module {
	t.Helper()
	loaded, err := b.packages()
	must(t, err)
	var api apidiff.Module
	for _, pkg := range loaded {
		if isPublic(pkg) {
			api.Path, api.Packages = pkg.Module.Path, append(api.Packages, pkg.Types)
		}
	}
	if len(api.Packages) == 0 {
		t.Fatalf("%s has no public package", b.source)
	}
	return &api
}

func isPublic(pkg *packages.Package) bool {
	return pkg.Name != "main" && !strings.Contains(pkg.PkgPath+"/", "/internal/")
}
