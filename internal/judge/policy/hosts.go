package policy

import "strings"

// defaultHosts may be fetched from by an untrusted session: the main forges and
// documentation sites. None shows its request log to those who publish on it,
// which is why hosted pages (github.io, readthedocs.io) are not here.
var defaultHosts = func() hostSet {
	const names = `
		github.com api.github.com gist.github.com docs.github.com cli.github.com codeload.github.com
		raw.githubusercontent.com gist.githubusercontent.com objects.githubusercontent.com
		gitlab.com docs.gitlab.com bitbucket.org codeberg.org git.sr.ht git-scm.com

		go.dev pkg.go.dev golang.org
		docs.python.org peps.python.org packaging.python.org docs.pytest.org docs.djangoproject.com
		docs.astral.sh numpy.org pandas.pydata.org
		rust-lang.org doc.rust-lang.org docs.rs
		nodejs.org typescriptlang.org developer.mozilla.org react.dev vuejs.org svelte.dev angular.dev
		nextjs.org vite.dev vitest.dev jestjs.io eslint.org playwright.dev tailwindcss.com docs.deno.com bun.sh
		docs.oracle.com openjdk.org kotlinlang.org docs.spring.io docs.gradle.org docs.scala-lang.org
		learn.microsoft.com developer.apple.com swift.org docs.swift.org developer.android.com
		dart.dev api.dart.dev docs.flutter.dev api.flutter.dev
		ruby-lang.org docs.ruby-lang.org ruby-doc.org guides.rubyonrails.org api.rubyonrails.org
		php.net elixir-lang.org erlang.org haskell.org ziglang.org lua.org en.cppreference.com

		docs.docker.com kubernetes.io helm.sh developer.hashicorp.com docs.aws.amazon.com
		postgresql.org sqlite.org dev.mysql.com redis.io
		man7.org gnu.org docs.kernel.org rfc-editor.org datatracker.ietf.org w3.org
		stackoverflow.com en.wikipedia.org

		docs.anthropic.com docs.claude.com code.claude.com platform.claude.com
		developers.openai.com platform.openai.com ai.google.dev modelcontextprotocol.io`
	var set hostSet
	for name := range strings.FieldsSeq(names) {
		set = append(set, hostPattern{name: name})
	}
	return set
}()

// DefaultHosts lists the hosts that any session may fetch from.
func DefaultHosts() []string { return spell(defaultHosts) }
