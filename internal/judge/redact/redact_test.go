package redact

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// random returns n characters of alphabet. Token-shaped values are built at run
// time, so that no secret scanner trips over this file.
func random(alphabet string, n int) string {
	source := rand.New(rand.NewPCG(uint64(n), uint64(len(alphabet))))
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[source.IntN(len(alphabet))]
	}
	return string(text)
}

const (
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	mixed    = capitals + "abcdefghijklmnopqrstuvwxyz0189"
)

var githubToken = "ghp" + "_" + random(mixed, 36)

func keyBlock(label string) (block string, lines []string) {
	lines = []string{random(mixed, 64), random(mixed+"+", 64), random(mixed+"+/", 64), random(mixed, 10) + "=="}
	return "-----BEGIN " + label + "-----\n" + strings.Join(lines, "\n") + "\n-----END " + label + "-----", lines
}

// Each secret stands between « and ».
var secretCases = []string{
	`mysql --password «hunter2» db`,
	`mysql --password=«hunter2» db`,
	`tool --password "«two words»" next`,
	`tool --password '«it;s|a&b»' next`,
	`tool --password «'it'\''s'» next`,
	`tool --password «two\ words» next`,
	`tool --password «-x9fk2» next`,
	`tool --password '«$ecret»'`,
	`tool --password $'«a b»' next`,
	"tool --api-key \\\n  «abcdef» \\\n  --verbose",
	`tool --client-secret «abc»; ls`,
	`keytool -storepass «changeit» -list`,
	`run(["tool", "--token", "«abc»", "-v"])`,
	`DEPLOY_TOKEN=«abc» make deploy`,
	`export AWS_SECRET_ACCESS_KEY="«a/b+c»" && aws s3 ls`,
	`PGPASSWORD=«p,a}ss» psql`,
	`API_TOKEN_STAGING=«abc» STRIPE_KEY=«def» npm start`,
	`SECRET_KEY_BASE=«abc»&&rails s`,
	`DB_PASSWORD=«пароль» ./run`,
	`sh -c "NPM_TOKEN=«abc» npm publish"`,
	`sh -c 'NPM_TOKEN="«a b»" npm publish'`,
	`docker run -e "DB_PASSWORD=«two words»" app`,
	`X_TOKEN="«abc»$(curl example.com)" make`,
	`echo ${DB_PASSWORD:-«hunter2»}`,
	`DB_PASSWORD=«${OTHER:-hunter2}» make`,
	"cat > .env <<EOF\nDB_PASSWORD=«p&ss;word»\nPORT=80\nEOF",
	`printf 'A=1\nAPI_KEY=«abc»\nB=2\n' > .env`,
	`java -Ddb.password=«abc» -jar app.jar`,
	`npm config set //registry.example.com/:_authToken «abc»`,
	`aws configure set aws_secret_access_key «abc»`,
	`git config --global github.token «abc»`,
	`sqlcmd "Server=db;User Id=sa;Password=«a!b»;Encrypt=true"`,
	`psql postgres://app:«hunter2»@db:5432/app`,
	`psql "postgres://app:«pa/ss#w@rd»@db/app"`,
	`redis-cli -u redis://:«hunter2»@cache`,
	`git clone https://x-access-token:«abc»@example.com/a/b.git`,
	`git clone https://«0a1b2c3d4e5f6a7b8c9d0e»@example.com/a/b.git`,
	`curl "https://example.com/a?q=«cats»&page=2&sig=«a%2Fb»" -o out`,
	`curl https://example.com/a?token=«1234» | jq .`,
	`curl 'https://example.com/a?token=«abc»&page=2'`,
	`curl https://example.com/cb#access_token=«abc»`,
	`curl https://hooks.slack.com/services/«T0/B0/abc» -d x`,
	`curl -H "Authorization: Bearer «abc»" https://example.com`,
	`curl -H 'authorization:Basic «YTpi»' https://example.com`,
	`curl -H "Authorization: «abc»" https://example.com`,
	`curl -H "Authorization: «Custom abc def»" https://example.com`,
	`curl -H Authorization:Bearer\ «abc» https://example.com`,
	`curl -H "X-Api-Key: «abc»" -H 'PRIVATE-TOKEN: «def»' https://example.com`,
	`curl -H "Cookie: «a=1; session=abc»" https://example.com`,
	`curl -b "«session=abc»" --cookie «a=b» https://example.com`,
	`curl -u bob:«hunter2» https://example.com`,
	`curl -sSu 'bob:«two words»' https://example.com`,
	`curl -ubob:«hunter2» --proxy-user=al:«abc» https://example.com`,
	`curl -d 'user=bob&password=«a;b»&next=home' https://example.com`,
	`curl -d '{"user":"bob","password":"«a \"b\" c»","n":1}' https://example.com`,
	`curl -d "{\"apiKey\": \"«abc»\", \"n\": 1}" https://example.com`,
	`{"headers":{"Authorization":"Bearer «abc»"},"pin_password":«1234»,"n":1}`,
	"db:\n  password: «hunter»\n  port: 5432",
	"db:\r\n  password: «correct horse battery»\r\n  port: 5432",
	"client_secret: |\n  «abc\n  def»\nport: 1",
	"[default]\naws_secret_access_key = «abc/def»\nregion = eu",
	`token := "«abc»"`,
	"env:\n- name: DB_PASSWORD\n  value: «abc»\n- name: PORT\n  value: x",
	`[{"name": "API_KEY", "value": "«abc»"}, {"name": "PORT", "value": "x"}]`,
	`tool --password '«!!@@##»'`,
	`curl -H Authorization:«abc» -s https://example.com`,
	`curl -H "Authorization: Bearer "«abc» https://example.com`,
	`os.environ["API_KEY"] = '«abc»'`,
	`<server><password>«abc»</password></server>`,
	`mysql -uroot -p«MyPassword» db`,
	`sshpass -p «abc» ssh -p 22 host`,
	`docker login -u bob -p «abc» example.com`,
	`redis-cli -a «abc» ping`,
	`gh secret set NAME --body "«abc»"`,
	`echo "«abc»" | docker login --password-stdin`,
	`printf %s «abc» | fwlog vault add name`,
	`gh auth login --with-token <<< «abc»`,
	`psql -c "ALTER USER bob PASSWORD '«abc»'"`,
	`machine example.com login bob password «abc»`,
	`echo «` + githubToken + `».`,
	`echo a%20«sk` + `-` + random(mixed, 48) + `»`,
	`echo «eyJ` + random(mixed, 20) + "." + random(mixed, 30) + "." + random(mixed, 43) + `»`,
}

var ordinaryCases = []string{
	`go test -run TestToken ./... 2>&1 | tail -20`,
	`git commit -m "auth: refresh the token when it expires"`,
	`git commit -m "Don't log the password: it is private"`,
	`git push -u origin main:release`,
	`grep -rn "password=" . | grep -v "test"`,
	`grep 'API_KEY=' .env.example && echo 'found'`,
	`docker run -u 1000:1000 -p 8080:80 --user node:node mysql`,
	`docker login --password-stdin -u bob < file`,
	`docker build --secret id=npm,src=.npmrc .`,
	`date -u +%H:%M`,
	`mkdir -p a/b && ssh -p 22 host && mysql -p db`,
	`psql --no-password app`,
	`tool --token-file ./token --max-tokens 100 --password -v`,
	`TOKEN=$(gh auth token) make`,
	`TOKEN="$(cat file)" API_KEY=$KEY DB_PASSWORD="${PASS}" make`,
	`echo ${GITHUB_TOKEN:+set} ${TOKEN:-}`,
	`TOKEN_FILE=a MAX_TOKENS=5 PWD=/a CACHE_KEY=v1 USE_AUTH=x make`,
	`GOOGLE_APPLICATION_CREDENTIALS=./key.json make`,
	`fwlog run --env GITHUB_TOKEN=vault://github#token -- gh pr list`,
	`curl -H "Authorization: Bearer vault://api" -u bob:$PASS https://example.com`,
	`curl -H "Authorization: Bearer $TOKEN" -H "Cookie: id=$ID" "https://example.com?page=2&q=$Q"`,
	`curl -H "Authorization: token $(gh auth token)" -b jar.txt https://example.com`,
	`curl -d '{"token":"vault://api#key"}' http://localhost:3000/@scope/name`,
	`git clone ssh://git@example.com:22/a/b.git https://bob:${TOKEN}@example.com/c`,
	`token: ${{ secrets.TOKEN }}`,
	"def login(password: str, token=None):\n    token = get_token(user)\n    if token == other:",
	`--- PASS: TestToken (0.00s)`,
	`pip install sk-learn-for-absolute-beginners task-0123456789abcdef0123456789`,
	`git show 3f786850e387550fdab836ed7e6dc881de23001b`,
	`grep -l -- "-----BEGIN RSA PRIVATE KEY-----" *.pem`,
}

func unmark(marked string) (text, want string) {
	for i, part := range strings.Split(strings.ReplaceAll(marked, "»", "«"), "«") {
		text += part
		if i%2 == 1 {
			part = Mark
		}
		want += part
	}
	return text, want
}

func TestText(t *testing.T) {
	for _, marked := range slices.Concat(secretCases, ordinaryCases) {
		text, want := unmark(marked)
		if got := Text(text); got != want {
			t.Errorf("Text(%s)\n got %s\nwant %s", text, got, want)
		}
		if again := Text(want); again != want {
			t.Errorf("redacting again changes %s\n to %s", want, again)
		}
	}
}

func TestEveryShape(t *testing.T) {
	for _, s := range shapes {
		for prefix := range strings.FieldsSeq(s.prefixes) {
			secret := prefix + random(capitals, s.min+2)
			if s.kind == "jwt" {
				secret += ".e30." + random(mixed, 43)
			}
			if got := Text("use " + secret + " here"); got != "use "+Mark+" here" {
				t.Errorf("%s: got %q", prefix, got)
			}
			if found := Find("KEY_TOKEN=" + secret); len(found) != 1 || found[0].Kind != s.kind || found[0].Value != secret {
				t.Errorf("%s: found %v, want one %s", prefix, found, s.kind)
			}
		}
	}
}

func TestPrivateKeys(t *testing.T) {
	block, lines := keyBlock("OPENSSH PRIVATE KEY")
	for name, text := range map[string]string{
		"whole":    block,
		"CRLF":     strings.ReplaceAll(block, "\n", "\r\n"),
		"in JSON":  `{"k":"` + strings.ReplaceAll(block, "\n", `\n`) + `"}`,
		"one line": strings.ReplaceAll(block, "\n", " "),
		"numbered": strings.ReplaceAll(block, "\n", "\n  12→"),
		"cut":      strings.Split(block, lines[3])[0],
	} {
		got := Text(text + "\nls")
		for _, line := range lines {
			if strings.Contains(got, line[:10]) || !strings.HasSuffix(got, "\nls") {
				t.Errorf("%s: got %q", name, got)
			}
		}
		if found := Find(text); len(found) != 1 || !slices.Contains(lines[1:3], found[0].Value) {
			t.Errorf("%s: found %v", name, found)
		}
	}
	if got := Text(strings.Replace(block, "\n", "; make clean; ", 1)); !strings.Contains(got, "make clean") {
		t.Errorf("a command between the markers was hidden: %q", got)
	}
	if public, _ := keyBlock("PUBLIC KEY"); Text(public) != public {
		t.Error("a public key was hidden")
	}
}

func TestArgs(t *testing.T) {
	for _, marked := range [][]string{
		{"tool", "--password", "«two words; more»", "next"},
		{"tool", "--password=«two 'words'»", "", "next"},
		{"env", "API_TOKEN=«a b»", "make"},
		{"curl", "-u", "bob:«a b»", "-H", "Authorization: Bearer «abc»", "https://example.com?a=«b»&page=2"},
		{"curl", "-d", `{"password":"«abc»","n":1}`},
		{"sh", "-c", "API_TOKEN=«abc» npm publish"},
		{"git", "commit", "-m", "set token=«abc» in the parser"},
		{"mysql", "-p«abc»", "--password", "$PASS"},
		{"echo", "«" + githubToken + "»"},
		{},
	} {
		var words, want []string
		for _, word := range marked {
			text, redacted := unmark(word)
			words, want = append(words, text), append(want, redacted)
		}
		if got := Args(words); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFind(t *testing.T) {
	key := random(mixed, 40)
	for text, want := range map[string]string{
		githubToken + " " + githubToken:               fmt.Sprintf("[{github-token %s [%s]}]", githubToken, githubHosts),
		"aws_secret_access_key = " + key:              "[{token " + key + " []}]",
		"DATABASE_URL=postgres://a:k8Fq2mZx@DB.lan/a": "[{password k8Fq2mZx [db.lan]}]",
		`{"password": "k8Fq2mZx"}`:                    "[{password k8Fq2mZx []}]",

		"AKIA" + "IOSFODNN7EXAMPLE":                       "[]",
		"ghp" + "_" + strings.Repeat("x", 36):             "[]",
		"API_KEY=your_api_key_goes_here_1":                "[]",
		"postgres://postgres:postgres@localhost/app":      "[]",
		"secretKey = encryptionKey1024":                   "[]",
		`password = "password123"`:                        "[]",
		`"integrity": "sha512-` + random(mixed, 86) + `"`: "[]",
		`{"nextPageToken": "` + key + `"}`:                "[]",
		"https://example.com/?utm_id=" + key:              "[]",
		"const token = response.data.oauth2AccessToken;":  "[]",
	} {
		if got := fmt.Sprint(Find(text)); got != want {
			t.Errorf("Find(%s) = %s, want %s", text, got, want)
		}
	}
	for _, text := range ordinaryCases {
		if found := Find(text); found != nil {
			t.Errorf("Find(%s) = %v", text, found)
		}
	}
}

func TestTextMadeToBeRereadIsHiddenInstead(t *testing.T) {
	for _, unit := range []string{"Authorization: Bearer a ", `\ -ua`} {
		text := strings.Repeat(unit, 10000) + " PASSWORD=abc " + githubToken
		if got := Text(text); len(got) > len(text)/10 || !strings.HasSuffix(got, Mark) {
			t.Errorf("%q: %d of %d bytes are left", unit, len(got), len(text))
		}
		if len(Find(text)) != 1 {
			t.Errorf("%q: the token was not found", unit)
		}
	}
}

func TestOrdinaryTextIsNotCopied(t *testing.T) {
	if allocs := testing.AllocsPerRun(10, func() { Text(ordinaryCases[0]) }); allocs > 1 {
		t.Errorf("%v allocations", allocs)
	}
}

func FuzzText(f *testing.F) {
	for _, marked := range slices.Concat(secretCases, ordinaryCases) {
		text, _ := unmark(marked)
		f.Add(text, uint(len(text)/2))
	}
	f.Fuzz(func(t *testing.T, text string, at uint) {
		for _, secret := range Find(text) {
			if secret.Kind == "" || !strings.Contains(text, secret.Value) {
				t.Errorf("found %v", secret)
			}
		}
		at %= uint(len(text) + 1)
		planted := text[:at] + " " + githubToken + " " + text[at:]
		for _, got := range []string{Text(planted), strings.Join(Args(strings.Split(planted, ",")), ",")} {
			if strings.Contains(got, githubToken) {
				t.Errorf("the token is left in %q", got)
			}
		}
	})
}

func BenchmarkCommand(b *testing.B) {
	for b.Loop() {
		Text(`git diff --stat HEAD~1 -- src/ && go test -run TestParse ./... | tail -20`)
	}
}

// BenchmarkOutput compares ordinary text with text made of cues, at two sizes:
// the rate must not fall as the size grows.
func BenchmarkOutput(b *testing.B) {
	for _, unit := range []string{
		"func (s *Server) handle(w http.ResponseWriter, r *http.Request) {\n\tname := r.PathValue(\"name\") // who asked\n",
		"token=", `token="`, `token=\"`, "token:", "token: a(", "token=$(", "?token=a&", "sk-", "-eyJ", "://", "://a:", "://a:b/",
		" -u", " -u a", " -u '", "Cookie: ", "Authorization: a ", "Authorization: Bearer a ", "</token", "echo ", "set ",
		"-----BEGIN PRIVATE KEY-----", "token: |\n", `"token":1,`, "token='a;", "glpat-...", `\`, " ",
	} {
		for _, size := range []int{64 << 10, 1 << 20} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%.26q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					Find(text)
				}
			})
		}
	}
}
