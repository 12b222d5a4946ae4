package secrets

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fwlog/fwlog/vault"
)

const (
	everydaySettings = `APP_NAME=shop-backend
PORT=3000
NODE_ENV=development
TITLE=Anna's Little Café (beta)
APP=MyShopBackend
DB_HOST=db.example.com:5432
DB_NAME=shop_development
DATABASE_URL=postgresql://localhost:5432/shop_dev?sslmode=disable
API_URL=https://api.example.com/v1/
PUBLIC_URL=http://${HOST}:${PORT}
CORS_ORIGINS=["http://localhost:3000","http://127.0.0.1:5173"]
REDIS=redis://localhost:6379/0
REGION=eu-central-1
S3_BUCKET=shop-uploads-2024
MAIL_FROM=Shop <noreply@shop.example>
TZ=Europe/Berlin
LANG=en_US.UTF-8
UPLOAD_DIR=/var/lib/shop/uploads
VERSION=1.12.3-rc1
MODEL=gpt-4o-mini
MAX_BODY=512MB
SCHEDULE=*/5 * * * *
BRAND_COLOR=#1a73e8
SHIPPING_MODE=express
AUTHOR=Jane Doe
KEYCLOAK_REALM=customers
NEXTAUTH_URL=http://localhost:3000
MAX_TOKENS=4096
OAUTH_CLIENT_ID=shop-backend
AUTH_SERVICE=auth-backend
SORT_KEY=created_at
NAMESPACE=k8s-prod
LOG_FORMAT=%(asctime)s %Y-%m-%d
GREETING=Welcome ✅
JWT_EXPIRES_IN=15m
PASSWORD_MIN_LENGTH=12
SESSION_COOKIE_SECURE=false
PRIVATE_KEY_PATH=./certs/server.pem
GOOGLE_APPLICATION_CREDENTIALS_FILE=service-account.json
` + "DECOMPOSED=Cafe\u0301"

	everydaySecrets = `DB_PASS=sunflowers
PGPASSWORD=correct-horse-battery
dbPassword=sunflowers
MYSQL_PWD=root
SECRET_KEY_BASE=change-me
API_TOKEN_STAGING=letmein
APIKEY2=letmein
ADMIN_PIN=4821
BASIC_AUTH=admin:admin
MNEMONIC=ripple lamp orbit velvet canyon
LICENSE=ABCD-1234-EFGH-5678
DB=postgres://me:pw@db.example.com/app
MYSQL=root:root@tcp(localhost:3306)/shop
MSSQL=Server=db;User Id=sa;Password=sunflowers
JDBC=jdbc:mysql://db/shop?user=me&password=sunflowers
MAPS=https://maps.example/v1?zoom=2&key=letmein
AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE
SENTRY_DSN=https://abcdef@o1.ingest.example/2
CHAT=https://chat.example.com/T0/Xy12z
ALERT_WEBHOOK_URL=https://push.example/quiet-harbour
TENANT=3f2b8c1e-9d4a-4e7b-a1c5-0e6f7d8a9b2c
ADMIN=Summer2024!
STRIPE=` + apiValue
)

func TestIsSetting(t *testing.T) {
	for file, want := range map[string]bool{everydaySettings: true, everydaySecrets: false} {
		for assignment := range strings.SplitSeq(file, "\n") {
			if name, value, _ := strings.Cut(assignment, "="); IsSetting(name, value) != want {
				t.Errorf("IsSetting(%s) = %v", assignment, !want)
			}
		}
	}
}

func TestARandomValueIsASecretUnderAnyName(t *testing.T) {
	var random [sha256.Size]byte
	for range 3000 {
		random = sha256.Sum256(random[:])
		for _, encode := range []func([]byte) string{
			hex.EncodeToString, base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString, base32.StdEncoding.EncodeToString,
		} {
			if value := encode(random[:12]); IsSetting("VALUE", value) {
				t.Errorf("%s is taken for a setting", value)
			}
		}
	}
}

func TestSortOut(t *testing.T) {
	values := map[vault.Ref][]byte{}
	for name, value := range map[string]string{
		"DB_PASSWORD": "sunflowers", "ARGS": "connect sunflowers", "APP": "shop", "ROOM": "blue-room", "BUILD": "9f8e7d6c5b4a",
	} {
		values[vault.Ref{Name: name}] = []byte(value)
	}
	got := sortOut(values, map[vault.Ref]bool{{Name: "ROOM"}: false, {Name: "BUILD"}: true})
	if diff := cmp.Diff([]vault.Ref{{Name: "APP"}, {Name: "BUILD"}}, got); diff != "" {
		t.Error(diff)
	}
}
