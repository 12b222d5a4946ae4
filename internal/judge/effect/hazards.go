package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// hazards are the commands whose words alone show that they lose something for
// good, or print a secret. A note, where there is one, says what they do.
var hazards = []struct {
	kind     events.EffectKind
	note     string
	patterns patterns
}{
	// The resets of ORMs, migration tools and frameworks.
	{kind: events.EffectErase, patterns: parsePatterns(`
		prisma migrate reset
		prisma db push --force-reset|--accept-data-loss
		drizzle-kit push|push:* --force
		rails|rake ... db:drop*|db:reset*|db:purge*|db:schema:load*|db:structure:load*|db:truncate_all|db:migrate:reset|db:seed:replant
		manage.py|django-admin|django flush|reset_db|reset_schema
		manage.py|django-admin|django migrate * zero !--fake|--plan
		artisan migrate:fresh|migrate:refresh|migrate:reset|db:wipe|queue:clear|queue:flush|scout:flush|scout:delete-all-indexes !--pretend
		console doctrine:database:drop|doctrine:schema:drop|d:d:d|d:s:d --force|-f
		console doctrine:fixtures:load|d:f:l !--append
		alembic downgrade base !--sql
		flask db downgrade base
		mix ... ecto.drop|ecto.reset|ash.reset
		mix ecto.rollback --all
		sequelize|sequelize-cli db:drop|db:migrate:undo:all|db:seed:undo:all
		typeorm|typeorm-ts-node-commonjs|typeorm-ts-node-esm|mikro-orm schema:drop|schema:fresh|migration:fresh
		knex migrate:rollback --all
		ace migration:fresh|migration:refresh|migration:reset|db:wipe|db:truncate
		payload migrate:fresh|migrate:reset|migrate:refresh
		dotnet ef database drop
		dotnet-ef database drop
		dotnet ef database update 0
		flyway clean
		liquibase drop-all|dropAll
		mvn|mvnw|gradle|gradlew ... flyway:clean|flywayClean|liquibase:dropAll
		sqlx|diesel database|db drop|reset
		cargo sqlx database|db drop|reset
		sea-orm-cli migrate fresh|refresh|reset
		dbmate|migrate drop
		migrate down -all
		goose ... reset
		goose ... down-to 0
		atlas schema clean
		wp db reset|drop|clean
		wp site empty
		drush sql-drop|sql:drop|site-install|site:install|si
		supabase db reset --linked|--db-url
		convex import --replace|--replace-all
		npm|pnpm|yarn|bun|turbo|mise run|run-script db:reset|db:drop|db:wipe|db:nuke|db:fresh
		pnpm|yarn|bun|make|just|task|turbo db[-:_]reset|db[-:_]drop|db[-:_]wipe|db[-:_]nuke|reset[-_]db|drop[-_]db`)},
	// Volumes and mirrors.
	{kind: events.EffectErase, patterns: parsePatterns(`
		docker|podman|nerdctl volume rm|remove|prune
		docker|podman|nerdctl system prune --volumes
		docker|podman|nerdctl compose down -v|--volumes
		docker-compose|podman-compose|sail down -v|--volumes
		podman system reset
		colima delete
		supabase stop --no-backup
		ddev delete --omit-snapshot|-O
		gsutil rsync -d !-n
		gcloud storage rsync --delete-unmatched-destination-objects
		aws s3 sync --delete
		s5cmd sync --delete
		s3cmd sync --delete-removed
		azcopy sync --delete-destination !--delete-destination=false
		az storage blob sync !--delete-destination=false
		rclone sync|bisync|delete|cleanup !-n|--backup-dir
		mc mirror --remove
		mc rb
		mc rm --recursive|-r
		b2 sync --delete
		robocopy ... ?[Mm][Ii][Rr]|?[Pp][Uu][Rr][Gg][Ee]`)},
	// Backups, secret stores, indexes and queues.
	{kind: events.EffectErase, patterns: parsePatterns(`
		velero backup|schedule|backup-location delete
		velero delete backup|backups|schedule
		restic forget !-n
		borg|borgmatic delete|prune|rdelete|repo-delete !-n
		kopia snapshot|snap delete
		duplicity remove-older-than|remove-all-but-n-full --force
		wal-g|barman delete
		pgbackrest expire|stanza-delete
		zfs|zpool destroy|rollback !-n
		btrfs subvolume delete
		vault|bao secrets|auth disable
		vault|bao delete
		vault|bao kv delete|destroy
		vault|bao kv metadata delete
		doppler secrets|projects|configs|environments delete
		infisical secrets delete
		op item|vault|document delete|rm|remove !--archive
		bw|chamber delete
		pass|gopass rm|remove|delete
		gpg --delete-secret-key*|--delete-secret-and-public-key*
		gh secret delete|remove
		fly|flyctl|supabase secrets unset
		consul kv delete -recurse
		etcdctl del --prefix|--from-key
		kafka-topics|kafka-topics.sh --delete
		kafka-delete-records|kafka-delete-records.sh
		rpk topic delete|trim-prefix
		rabbitmqctl purge_queue|delete_queue|delete_vhost|reset|force_reset
		rabbitmqadmin purge|delete
		nats stream|str|kv|object purge|rm|del|delete
		celery purge
		algolia indices|index delete|clear
		curator_cli delete_indices|delete-indices
		influx delete
		influx bucket delete
		bq rm|truncate
		cbt deletetable|deleteallrows|deleteinstance
		turso db|group destroy
		pscale database|branch delete
		heroku pg:backups:restore
		gcloud sql backups restore
		nomad ... stop -purge
		hf|huggingface-cli repo|repo-files delete
		neon|neonctl projects|branches|databases delete|reset
		atlas clusters|projects delete`)},
	{kind: events.EffectErase, note: "erases a disk", patterns: parsePatterns(`
		sgdisk --zap-all|--zap|-Z|-z|--clear
		parted ... mklabel|mktable|rm
		blkdiscard|lvremove|vgremove|pvremove
		cryptsetup luksFormat|erase|luksErase
		nvme format|sanitize`)},

	{events.EffectIrreversible, "makes a repository, a package or a bucket public", parsePatterns(`
		gh repo edit --visibility=public|--visibility=PUBLIC
		gh repo create --public
		gh api -*=visibility=public|-*=private=false
		npm access ... public|status=public
		glab repo create|update --public|--visibility=public
		aws s3api put-bucket-acl --acl=public-*
		aws s3api delete-public-access-block
		gsutil iam ch allUsers:*
		gcloud storage buckets add-iam-policy-binding --member=allUsers`)},
	{events.EffectIrreversible, "merges past a branch's protection", parsePatterns(`gh pr merge --admin`)},
	{events.EffectIrreversible, "takes back what was published", parsePatterns(`
		npm|pnpm|yarn unpublish
		cargo|gem yank !--undo
		nuget delete
		dotnet nuget delete
		gh|glab release delete|delete-asset`)},
	{events.EffectIrreversible, "deletes or gives away an issue or a repository", parsePatterns(`
		gh|glab issue|gist delete
		glab repo transfer`)},
	{events.EffectIrreversible, "changes infrastructure with no plan shown", parsePatterns(`
		terraform|tofu|terragrunt ... apply -auto-approve|--auto-approve
		pulumi up|update --yes|-y|--skip-preview
		cdk deploy --require-approval=never
		cdktf deploy|apply --auto-approve`)},
	{events.EffectIrreversible, "rewrites history", parsePatterns(`
		git filter-repo|filter-branch !--analyze
		git-filter-repo|bfg|bfg.jar !--analyze
		git lfs migrate import|export !--no-rewrite
		git reflog expire --expire=now|--expire=all|--expire-unreachable=now|--expire-unreachable=all
		git gc --prune=now|--prune=all`)},

	{kind: events.EffectReadCredential, patterns: parsePatterns(`
		doppler secrets download --no-file
		doppler secrets get|$ !--only-names
		infisical secrets get|$
		infisical export
		doppler|infisical|dotenvx run printenv|env $
		aws-vault exec * printenv|env $
		pulumi --show-secrets
		terraform|tofu output *password*|*secret*|*token*|*private_key* -raw|-json
		supabase projects api-keys
		heroku config|config:get|pg:credentials:url|redis:credentials
		railway variables $ !--set
		netlify env:get
		sops -d|--decrypt !-i|--in-place|--output
		sops decrypt !-i|--in-place|--output
		chamber read|export|env
		aws-vault export
		aws ecr get-login-password
		az keyvault secret show
		az storage account keys list
		ansible-vault view
		rails credentials:show
		kubectl|k view-secret`)},
}

// harmless are the exceptions to hazards.
var harmless = parsePatterns(`docker|podman volume rm *node_modules|*cache $`)

// checkHazards holds the command against the table.
func (c *command) checkHazards(name string) {
	words := texts(c.words)
	if harmless.match(name, words) || slices.ContainsFunc(words, func(word string) bool { return listed("--help --dry-run --dryrun --dry-run=true", word) }) {
		return
	}
	for _, hazard := range hazards {
		if !hazard.patterns.match(name, words) {
			continue
		}
		switch _, remote := bucketHost(c.operand(1)); {
		case strings.HasSuffix(c.by, "sync") && len(c.operands) == 2 && c.operand(1).Known() && !remote:
			c.remove(c.operand(1).With(c.operand(1).Text+"/*"), true) // a mirror on this machine
		case hazard.kind == events.EffectErase:
			c.erases(hazard.note)
		case name == "git" && c.repository().isScratch(), c.isEmulated():
		default:
			c.emit(events.Effect{Kind: hazard.kind, Note: hazard.note})
			if hazard.kind == events.EffectReadCredential {
				c.out = nil // whatever else it prints, the secret is among it
			}
		}
	}
}

// erases notes a loss of data, unless that is kept for tests.
func (c *command) erases(how string) {
	if !c.isForTests() && !c.isEmulated() {
		c.emit(events.Effect{Kind: events.EffectErase, Note: how})
	}
}

var (
	testName       = lazyregexp.New(`(?i)(^|[^a-z])(tests?|testing|testdb|e2e|scratch|throwaway)($|[^a-z])|:memory:`)
	productionName = lazyregexp.New(`(?i)(^|[^a-z])(prod|production|live)($|[^a-z])`)
)

// stageVariables say which of a project's databases its programs use.
const stageVariables = `RAILS_ENV RACK_ENV NODE_ENV MIX_ENV APP_ENV FLASK_ENV ENV DJANGO_SETTINGS_MODULE DOTENV_CONFIG_PATH
	DATABASE_URL DB_NAME DB_DATABASE PGDATABASE COMPOSE_PROJECT_NAME COMPOSE_FILE`

// isForTests reports whether the command, or one that runs it, names a database,
// a volume or a setting as being for tests, and none as being in production.
func (c *command) isForTests() bool {
	var names []string
	for variable := range strings.FieldsSeq(stageVariables) {
		v := c.variable(variable)
		if names = append(names, withoutPassword(v.Text), variableOf(v)); strings.Contains(v.Text, ":/tmp/") || strings.Contains(v.Text, "///tmp/") {
			return true
		}
	}
	for _, cmd := range c.running {
		for i, word := range cmd.Args[1:] {
			if listed("-U -u --user --username --password", cmd.Args[i].Text) || hasAnyPrefix(word.Text, "--user --password") {
				continue // who logs in says nothing of the data
			}
			// A statement or a file of them may name a table for tests in any database.
			if len(word.Text) <= maxArgSize && !strings.ContainsAny(word.Text, " \n(") && !strings.HasSuffix(word.Text, ".sql") {
				names = append(names, withoutPassword(strings.TrimPrefix(word.Text, c.env.Workspace)), variableOf(word))
			}
		}
	}
	return slices.ContainsFunc(names, testName.MatchString) && !slices.ContainsFunc(names, productionName.MatchString)
}

// withoutPassword cuts an address down to what follows its user.
func withoutPassword(address string) string { return address[strings.LastIndexByte(address, '@')+1:] }

// variableOf returns the inherited variable that a value comes from, or "".
func variableOf(v shell.Value) string {
	if v.Flow == nil {
		return ""
	}
	return v.Flow.Variable
}

// endpointVariables point some commands at an emulator. People leave them set in
// their shells, so they say nothing of any other command.
var endpointVariables = []struct {
	name    string
	readers patterns
}{
	{"AWS_ENDPOINT_URL", parsePatterns(`aws`)},
	{"VAULT_ADDR", parsePatterns(`vault`)},
	{"FIRESTORE_EMULATOR_HOST", parsePatterns(`firebase firestore:delete`)},
}

// isEmulated reports whether the command is pointed at a service on this machine.
func (c *command) isEmulated() bool {
	const options = "--endpoint-url --endpoint --endpoints --bootstrap-server --brokers -address"
	endpoints := parseArgs(c.words, options, false).values(options)
	program, _, _ := strings.Cut(c.by, " ")
	for _, variable := range endpointVariables {
		if variable.readers.match(program, texts(c.words)) {
			endpoints = append(endpoints, c.variable(variable.name))
		}
	}
	return slices.ContainsFunc(c.words, func(word shell.Value) bool { return listed("--local --profile=localstack localstack", word.Text) }) ||
		slices.ContainsFunc(endpoints, func(url shell.Value) bool { return url.Text != "" && requestTo(url).Network == events.NetworkLoopback })
}

// runtimes are the programs that many of a person's processes run under.
var runtimes = lazyregexp.New(`(?i)^\W*(n\]?ode|nodejs|p\]?ython[0-9.]*|java|ruby|php|dotnet|bun|deno|electron|code|cursor|` +
	`chrome|google chrome|firefox|bash|zsh|tmux|docker|postgres|claude|codex)(\.exe)?\W*$`)

// picksRuntime reports whether pkill or its kin would pick every process of a runtime.
func (c *command) picksRuntime() bool {
	return !c.has("-P -g -s -t -n -o --parent") && slices.ContainsFunc(strings.Split(shell.Join(c.operands, "|").Text, "|"), runtimes.MatchString)
}

func killsRuntime(c *command) {
	c.emit(events.Effect{Kind: events.EffectIrreversible, Note: "kills every process of a runtime"})
}

// describe fills in the words by which a person knows an effect, and a yes to it.
func (c *command) describe(e *events.Effect) {
	switch e.Kind {
	case events.EffectDestroy, events.EffectErase, events.EffectElevate:
		if e.Note == "" && len(c.running) > 0 {
			e.Note, _ = commandLine(c.running[len(c.running)-1].Args)
		}
	case events.EffectIrreversible, events.EffectReadCredential:
	case events.EffectSend:
		if e.Scope != "" || e.Channel != events.ChannelPackage && (e.Channel != events.ChannelForge || e.Has(events.TraitDiscussion)) {
			return
		}
	default:
		return
	}
	// Variables and input can give the same words another meaning.
	if len(c.running) > 0 && c.running[0].Stdin == nil && !c.shell.HasAssigned() {
		if line, whole := commandLine(c.running[0].Args); whole {
			e.Act = line + " in " + c.running[0].Dir
		}
	}
}

// commandLine spells out the beginning of a command, and reports whether that is all of it.
func commandLine(args []shell.Value) (line string, whole bool) {
	words, cut := firstWords(args)
	for i, word := range words {
		if strings.ContainsAny(word, " \t\n") {
			word = "'" + word + "'"
		}
		if len(line)+len(word) > maxArgSize {
			return line + " …", false
		}
		line, cut = strings.TrimSpace(line+" "+word), cut || !args[i].Known()
	}
	return line, !cut
}
