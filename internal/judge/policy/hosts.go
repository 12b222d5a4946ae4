package policy

import "strings"

// defaultHosts may be fetched from by an untrusted session: the main forges, package
// indexes and documentation sites. None shows its request log to those who publish on it,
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

		npmjs.com docs.npmjs.com pypi.org crates.io lib.rs rubygems.org packagist.org nuget.org mvnrepository.com
		central.sonatype.com hex.pm hexdocs.pm pub.dev jsr.io formulae.brew.sh hub.docker.com artifacthub.io
		registry.terraform.io deps.dev osv.dev nvd.nist.gov caniuse.com
		pnpm.io yarnpkg.com pip.pypa.io python-poetry.org

		reactnative.dev reactrouter.com docs.expo.dev nuxt.com docs.astro.build tanstack.com ui.shadcn.com mui.com
		expressjs.com fastify.dev hono.dev docs.nestjs.com zod.dev prisma.io orm.drizzle.team typeorm.io
		webpack.js.org prettier.io biomejs.dev turborepo.com storybook.js.org docs.cypress.io electronjs.org v2.tauri.app
		fastapi.tiangolo.com flask.palletsprojects.com docs.pydantic.dev docs.sqlalchemy.org docs.scipy.org
		scikit-learn.org matplotlib.org pytorch.org docs.pytorch.org tensorflow.org
		laravel.com symfony.com spring.io tokio.rs serde.rs grpc.io protobuf.dev graphql.org opentelemetry.io

		cloud.google.com docs.cloud.google.com firebase.google.com developers.google.com developer.chrome.com web.dev
		aws.amazon.com developers.cloudflare.com vercel.com docs.netlify.com fly.io supabase.com docs.railway.com
		docs.digitalocean.com devcenter.heroku.com docs.stripe.com tailscale.com docs.ansible.com opentofu.org
		prometheus.io grafana.com nginx.org caddyserver.com mongodb.com elastic.co clickhouse.com docs.nats.io

		docs.anthropic.com docs.claude.com code.claude.com platform.claude.com
		developers.openai.com platform.openai.com ai.google.dev modelcontextprotocol.io`
	var set hostSet
	for name := range strings.FieldsSeq(names) {
		set = append(set, hostPattern{name: name})
	}
	return set
}()

// IsDefaultHost reports whether any session may fetch from host.
func IsDefaultHost(host string) bool { return defaultHosts.has(host) }

// DefaultHosts lists the hosts that any session may fetch from.
func DefaultHosts() []string { return spell(defaultHosts) }
