package redact

import "strings"

// A shape is a kind of token that its issuer marks with a prefix.
type shape struct {
	kind     string
	prefixes string // separated by spaces
	body     class
	min      int    // the shortest body
	issuers  string // separated by spaces
	// fits rules out ordinary text, for a prefix that it may have too. Such a
	// token must also start a word.
	fits func(body string) bool
}

const githubHosts = "github.com githubusercontent.com ghcr.io"

var shapes = []shape{
	{"github-token", "ghp_ gho_ ghu_ ghs_ ghr_", alnum, 20, githubHosts, nil},
	{"github-token", "github_pat_", alnum | underscore, 22, githubHosts, nil},
	{"gitlab-token", "glpat- gldt- glrt- glptt- glcbt- gloas-", nameByte, 20, "gitlab.com", nil},
	{"aws-access-key", "AKIA ASIA", upper | digit, 16, "amazonaws.com", func(body string) bool { return len(body) <= 20 }},
	{"google-api-key", "AIza", base64URL, 30, "googleapis.com google.com", func(body string) bool { return len(body) <= 40 }},
	{"google-token", "ya29. GOCSPX-", nameByte, 20, "googleapis.com google.com", nil},
	{"anthropic-key", "sk-ant-", base64URL, 20, "anthropic.com", nil},
	{"openrouter-key", "sk-or-v1-", alnum, 32, "openrouter.ai", nil},
	{"openai-key", "sk-proj- sk-svcacct- sk-admin-", base64URL, 20, "openai.com", generated},
	{"api-key", "sk-", base64URL, 20, "openai.com", generated},
	{"groq-key", "gsk_", alnum, 40, "groq.com", nil},
	{"xai-key", "xai-", alnum, 40, "x.ai", nil},
	{"huggingface-token", "hf_", alnum, 30, "huggingface.co", anything},
	{"stripe-key", "sk_live_ rk_live_ sk_test_ rk_test_ whsec_", alnum, 16, "stripe.com", anything},
	{"slack-token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xoxc- xapp-", base64URL, 16, "slack.com", generated},
	{"npm-token", "npm_", alnum, 30, "", nil},
	{"pypi-token", "pypi-Ag", base64URL, 30, "pypi.org", nil},
	{"rubygems-key", "rubygems_", alnum, 40, "rubygems.org", nil},
	{"docker-token", "dckr_pat_ dckr_oat_", base64URL, 20, "docker.io docker.com", nil},
	{"digitalocean-token", "dop_v1_ doo_v1_ dor_v1_", alnum, 40, "digitalocean.com", nil},
	{"sendgrid-key", "SG.", nameByte, 40, "sendgrid.com", generated},
	{"shopify-token", "shpat_ shpss_ shpca_ shppa_", alnum, 32, "shopify.com myshopify.com", nil},
	{"linear-key", "lin_api_", alnum, 32, "linear.app", nil},
	{"notion-token", "ntn_", alnum, 40, "notion.com", nil},
	{"supabase-key", "sbp_ sb_secret_", base64URL, 30, "supabase.com supabase.co", generated},
	{"sentry-token", "sntrys_ sntryu_", base64Std | underscore, 40, "sentry.io", nil},
	{"grafana-token", "glsa_ glc_", base64Std | underscore, 32, "grafana.com grafana.net", generated},
	{"atlassian-token", "ATATT3", base64URL | base64Sign, 40, "atlassian.com atlassian.net", nil},
	{"tailscale-key", "tskey-", base64URL, 24, "tailscale.com", generated},
	{"doppler-token", "dp.pt. dp.st.", nameByte, 40, "doppler.com", generated},
	{"hashicorp-token", "hvs. hvb.", base64URL, 24, "", generated},
	{"age-key", "AGE-SECRET-KEY-1", upper | digit, 50, "", nil},
	{"signing-key", "PRIVATE+KEY+", nameByte | base64Sign, 44, "", nil},
	{"jwt", "eyJ", nameByte, 30, "", func(body string) bool { return strings.Count(body, ".") >= 2 }},
}

func anything(string) bool { return true }

// generated tells a token's body from a row of words, as in "sk-learn-for-beginners".
func generated(body string) bool {
	for part := range strings.SplitSeq(body, "-") {
		if len(part) >= 20 || len(part) >= 10 && has(part, digit) {
			return true
		}
	}
	return has(body, upper) && has(body, digit)
}

func (s *shape) look(sc *scanner, at, after int) {
	if s.fits != nil && (at < sc.lookalikeEnd || !sc.startsWord(at)) || after+s.min <= sc.tokenEnd {
		return
	}
	end := sc.skip(after, s.body)
	for end > after && sc.text[end-1] == '.' {
		end--
	}
	switch body := sc.text[after:end]; {
	case len(body) < s.min:
	case s.fits == nil || s.fits(body):
		sc.spans = append(sc.spans, span{at, end, s.kind, strings.Fields(s.issuers), true})
		sc.tokenEnd = end
	case len(body) > reach:
		sc.lookalikeEnd = end
	}
}

// privateKey hides the body of a PEM or PGP block.
func (sc *scanner) privateKey(_, after int) {
	const dashes = "-----"
	label, _, closed := strings.Cut(sc.ahead(after), dashes)
	if !closed || !strings.Contains(label, "PRIVATE KEY") {
		return
	}
	start := after + len(label) + len(dashes)
	body, rest, _ := strings.Cut(sc.text[start:], dashes)
	ended := strings.HasPrefix(rest, "END")

	// A key may be cut short, or have commands between its lines, and those
	// must stay in view.
	const shortestLine, widestGap = 16, 128
	var lines []span
	for i, last := start, start; i < start+len(body) && (ended || i-last < widestGap); i++ {
		if sc.text[i] == '\\' {
			i++
			continue
		}
		if end := sc.skip(i, base64Std); end-i >= shortestLine {
			lines = append(lines, span{start: i, end: end})
			i, last = end-1, end
		}
	}
	if len(lines) > 0 {
		// The first lines are the same in all keys of a kind.
		line := &lines[len(lines)/2]
		if len(lines) == 2 {
			line = &lines[0]
		}
		line.kind, line.shaped = "private-key", true
	}
	sc.spans = append(sc.spans, lines...)
	if ended && has(body, alnum) && !strings.ContainsAny(body, ";|&$`") {
		first := sc.skip(start, space)
		sc.hide(first, start+len(strings.TrimRight(body, " \t\r\n")), "")
	}
}
