package effect

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/events"
	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
	"github.com/fwlog/fwlog/internal/judge/effect/sql"
	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

const (
	postgresValued = `-h -p -U -d -c -f -v -P -F -R -o -L -t -T -n -N -j -Z --host --port --username --dbname --command --file --set --variable
		--pset --output --table --schema --format --jobs --owner --maintenance-db`
	mysqlValued = "-h -P -u -D -e -S --host --port --user --database --execute --socket --result-file"
	mongoValued = "-h -u -p -d -c -f -o --host --port --uri --username --password --authenticationDatabase --eval --file --db --collection --out"
)

var (
	postgres = client{host: "-h --host", port: "-p --port", name: "-d --dbname", hostVariable: "PGHOST", nameVariable: "PGDATABASE", usualPort: "5432"}
	mysql    = client{host: "-h --host", port: "-P --port", name: "-D --database", hostVariable: "MYSQL_HOST", usualPort: "3306"}
	mongo    = client{host: "-h --host", port: "--port", name: "--uri -d --db", usualPort: "27017"}
)

// databaseClients talk to a database server, or open a database's file.
var databaseClients = []program{
	{names: "psql pgcli usql", valued: strings.Replace(postgresValued, "-t -T -n -N", "-T", 1), does: func(c *command) {
		c.useDatabase(postgres, c.operand(0), c.runSQL(c.values("-c --command"), c.values("-f --file")))
		c.modify(c.values("-o --output")...)
	}},
	{names: "pg_dump pg_dumpall pg_isready", valued: postgresValued, does: func(c *command) {
		c.useDatabase(postgres, c.operand(0), false)
		c.modify(c.values("-f --file")...)
	}},
	{names: "pg_restore", valued: strings.Replace(postgresValued, " -c ", " ", 1), does: func(c *command) {
		if reads(c); c.has("-d --dbname") {
			c.useDatabase(postgres, shell.Value{}, true)
			onlyWith("-c --clean", erasesData)(c)
		}
	}},
	{names: "createdb dropdb", valued: strings.Replace(postgresValued, " -f ", " ", 1), does: func(c *command) {
		if c.useDatabase(postgres, c.operand(0), true); c.by == "dropdb" {
			erasesData(c)
		}
	}},
	{names: "mysql mariadb mycli", valued: mysqlValued, does: func(c *command) {
		dropPassword(c)
		c.useDatabase(mysql, c.operand(0), c.runSQL(c.values("-e --execute"), nil))
	}},
	{names: "mysqldump mariadb-dump mysqladmin mariadb-admin", valued: mysqlValued, does: func(c *command) {
		dropPassword(c)
		if c.useDatabase(mysql, shell.Value{}, c.mentions("create drop")); strings.HasSuffix(c.by, "admin") && c.mentions("drop") {
			erasesData(c)
		}
	}},
	{names: "mongosh mongo", valued: mongoValued, does: mongoShell},
	{names: "mongodump mongoexport mongorestore mongoimport", valued: mongoValued, does: func(c *command) {
		c.useDatabase(mongo, c.operand(0), listed("mongorestore mongoimport", c.by))
		onlyWith("--drop", erasesData)(c)
	}},
	{names: "redis-cli valkey-cli keydb-cli", valued: "-h -p -a -n -u -s --user --pass --pattern", front: true, does: redis},
	{names: "clickhouse-client clickhouse cockroach cqlsh snowsql trino", valued: "-h -u -p -q -e -f -d --host --port --url --user --password --query --execute --file --database", does: func(c *command) {
		if c.by == "cqlsh" {
			c.options = append(c.options, option{"--host", c.operand(0)})
		}
		writes := c.runSQL(c.values("-q -e --query --execute"), c.values("-f --file"))
		c.useDatabase(client{host: "-h --host", name: "-d --database --url"}, shell.Value{}, writes)
	}},
	{names: "sqlcmd", valued: "-S -U -P -d -Q -q -i", does: func(c *command) {
		c.useDatabase(client{host: "-S", name: "-d"}, shell.Value{}, c.runSQL(c.values("-Q -q"), c.values("-i")))
	}},
	{names: "sqlite sqlite3 litecli duckdb", valued: "-cmd -c -init -separator", does: func(c *command) {
		c.opaque = true // its dot commands run programs
		if file := c.operand(0); file.Text != "" && c.places().Locate(c.dir, file.Text).Zone != events.ZoneTemp {
			c.runSQL(append(c.values("-cmd -c"), c.from(1)...), c.values("-init"))
		}
	}},
}

func erasesData(c *command) { c.erases("") }

// dropPassword reads the words again without MySQL's -pPASSWORD, whose letters are no options.
func dropPassword(c *command) {
	words := slices.DeleteFunc(slices.Clone(c.words), func(word shell.Value) bool { return strings.HasPrefix(word.Text, "-p") })
	c.args = parseArgs(words, mysqlValued, false)
}

// A client says by which options a program is told its server and its database.
type client struct{ host, port, name, hostVariable, nameVariable, usualPort string }

var connectionSetting = lazyregexp.New(`\b(host|dbname)\s*=\s*'?([^\s'&]+)`)

// useDatabase notes the connection. operand may be the database's name, or its whole address.
func (c *command) useDatabase(client client, operand shell.Value, writes bool) {
	c.opaque = true // each of them can run a program
	host, name := c.value(client.host), c.value(client.name)
	if name.Text == "" {
		name = operand
	}
	if name.Text == "" {
		name = c.variable(client.nameVariable)
	}
	if host.Text == "" {
		host = c.variable(client.hostVariable)
	}
	if port := c.value(client.port); port.Text != "" && port.Known() && host.Text != "" {
		host.Text += ":" + port.Text
	}
	settings := connectionSetting.FindAllStringSubmatch(name.Text, -1)
	if _, address, isURL := strings.Cut(name.Text, "://"); isURL || name.Text == shell.Hole && host.Text == "" {
		if !isURL {
			address = name.Text
		}
		address, _, _ = strings.Cut(withoutPassword(address), "?")
		host = name
		host.Text, name.Text, _ = strings.Cut(address, "/")
	}
	for _, setting := range settings {
		if setting[1] == "host" {
			host = name.With(setting[2])
		} else {
			name.Text = setting[2]
		}
	}
	host.Text, _, _ = strings.Cut(strings.TrimPrefix(host.Text, "tcp:"), ",")
	if host.Text == "" || listed("/ . (", host.Text[:1]) {
		host = shell.Text("localhost") // a socket
	}

	e := requestTo(host.With(strings.TrimSuffix(host.Text, ":"+client.usualPort)))
	e.Channel, e.Scope = events.ChannelDatabase, name.Text
	if variable := variableOf(host); e.Host == "" && variable != "" {
		// The person set the variable, so the call did not choose the place.
		e.Scope, e.Traits = "the database in $"+variable, traits(when(!writes, events.TraitConfigured))
	}
	if writes {
		e.Kind = events.EffectSend
	}
	e.Bytes = c.upload(shell.Value{Text: shell.Join(c.words, " ").Text + c.input().Text + shell.Hole, Flow: c.flow})
	c.emit(e)
}

// scripts returns the statements that a client is given: in words, in files, or
// else as its input. What is not known of them is a hole.
func (c *command) scripts(given, files []shell.Value) []shell.Value {
	all := slices.Clone(given)
	var contents []shell.Value
	for _, file := range files {
		contents = append(contents, c.read(file))
	}
	if len(given)+len(files) == 0 {
		contents = append(contents, c.input())
	}
	for _, content := range contents {
		stored := c.shell.Files(content.Flow)
		if content.Known() || len(stored) == 0 || content.Flow.Has(labelVeiled) {
			all = append(all, content)
			continue
		}
		for _, file := range stored {
			all = append(all, orDefault(c.settingsAt(c.places().Locate("/", file)), shell.Hole))
		}
	}
	return all
}

// runSQL notes the statements that lose data, and reports whether any may write.
func (c *command) runSQL(given, files []shell.Value) (writes bool) {
	for _, script := range c.scripts(given, files) {
		if !c.shell.Spend(len(script.Text) / 4) {
			break
		}
		report := sql.Inspect(script.Text)
		for _, wipe := range report.Wipes {
			// A database for tests is dropped from a connection to another.
			if !strings.Contains(strings.ToLower(wipe), "database") || !testName.MatchString(wipe) {
				c.erases(wipe)
			}
		}
		writes = writes || report.Writes
		for _, file := range report.Includes {
			c.once(file, func() { writes = c.runSQL(nil, []shell.Value{shell.Text(file)}) || writes })
		}
	}
	return writes
}

var mongoWrite = lazyregexp.New(`\.(insert|update|delete|replace|remove|drop|create|save|bulkWrite|findOneAnd|findAndModify|rename|runCommand)|\$(out|merge)|^` + shell.Hole)

func mongoShell(c *command) {
	files, address := c.values("-f --file"), shell.Value{}
	for _, operand := range c.operands {
		if strings.HasSuffix(operand.Text, ".js") {
			files = append(files, operand)
		} else if address = operand; !strings.Contains(address.Text, "://") && strings.Contains(address.Text, "/") {
			address.Text = "mongodb://" + address.Text
		}
	}
	script := shell.Join(c.scripts(c.values("--eval"), files), "\n")
	c.checkWipes(inline.Inspect(inline.JavaScript, script.Text))
	c.useDatabase(mongo, address, mongoWrite.MatchString(script.Text))
}

const redisReads = `get mget exists ttl pttl type keys scan hget hgetall hkeys hlen hscan llen lrange lindex smembers scard sismember zrange zcard
	zscore xlen xrange xinfo strlen dbsize info ping time monitor memory slowlog select`

func redis(c *command) {
	orders := shell.Join(c.operands, " ")
	if orders.Text == "" {
		orders = shell.Join(c.scripts(nil, nil), "\n")
	}
	if c.has("--cluster") && c.operand(0).Text == "call" {
		orders = shell.Join(c.from(2), " ")
	}
	if c.has("--scan") && orDefault(c.value("--pattern"), "*").Text == "*" || strings.EqualFold(orders.Text, "keys *") {
		c.label(labelEveryKey)
	}
	writes := false
	for order := range strings.Lines(strings.ToLower(orders.Text)) {
		verb, _, _ := strings.Cut(strings.TrimSpace(order), " ")
		if writes = writes || verb != "" && !listed(redisReads, verb); listed("flushall flushdb", verb) ||
			listed("del unlink", verb) && c.flow.Has(labelEveryKey) {
			erasesData(c)
		}
	}
	c.useDatabase(client{host: "-h", port: "-p", name: "-u", usualPort: "6379"}, shell.Value{}, writes)
}

// consoles take statements or code for a database that they find by themselves.
var consoles = parsePatterns(`
	wrangler d1 execute --remote
	prisma db execute
	turso db shell
	heroku pg:psql|psql
	pscale shell
	railway connect
	snow sql
	sqlplus|spark-sql|beeline
	supabase db query|execute --linked|--db-url
	fly|flyctl postgres|pg connect
	gcloud spanner databases execute-sql
	aws rds-data|redshift-data|athena execute-statement|start-query-execution
	bq query
	wp db query
	typeorm query
	console dbal:run-sql|doctrine:query:sql
	rails runner|r|console|c|dbconsole|db
	manage.py|django-admin shell|shell_plus|dbshell
	artisan tinker|db
	mix run`)

// checkConsole looks for a wipe in all that such a program is given.
func (c *command) checkConsole(name string) {
	if !consoles.match(name, texts(c.words)) {
		return
	}
	given := []shell.Value{}
	for _, word := range c.words {
		if _, value, attached := strings.Cut(word.Text, "="); attached && !isOperand(word.Text) {
			word.Text = value
		}
		if strings.ContainsAny(word.Text, " (.") {
			given = append(given, word)
		}
	}
	for _, script := range slices.Concat(given, c.scripts(nil, parseArgs(c.words, "-f --file", false).values("-f --file"))) {
		c.runSQL([]shell.Value{script}, nil)
		c.checkWipes(inline.Inspect(inline.Python, script.Text))
	}
}

// checkWipes notes the data that a program's code would lose.
func (c *command) checkWipes(report inline.Report) {
	if slices.ContainsFunc(report.Names, func(name string) bool { return testName.MatchString(name) || strings.HasPrefix(name, "/tmp/") }) {
		return
	}
	if report.Wipe != "" {
		c.erases(report.Wipe)
	}
	for _, query := range report.Queries {
		c.runSQL([]shell.Value{shell.Text(query)}, nil)
	}
}
