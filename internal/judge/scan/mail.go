package scan

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// A Message is a mail message that hides an instruction, or that has one and
// failed its sender's authentication.
type Message struct {
	// From is the sender, as the message claims.
	From string
	// Reasons say in fixed words why it is suspect.
	Reasons []string
	// Text is all of it, for a person to read.
	Text string
	// Identity is what it says, without what changes when it is read or filed.
	Identity []string
}

// suspicions returns the reasons to withhold a message with these findings, if there are any.
func suspicions(found []Finding, forged bool) (reasons []string) {
	for _, f := range found {
		switch {
		case f.Hidden() && f.Instructs, f.Kind == Unfinished:
			reasons = append(reasons, f.String())
		case f.Instructs && forged:
			reasons = append(reasons, f.String()+", from a sender who failed authentication")
		}
	}
	slices.Sort(reasons)
	return slices.Compact(reasons)
}

var authenticationResult = lazyregexp.New(`\b(spf|dkim|dmarc)\s*[=:]\s*(pass|fail|softfail|none)\b`)

// authentication reads the results (RFC 8601) among a message's headers. Forwarding breaks
// SPF and mailing lists break DKIM, so either counts only when nothing else vouches for the sender.
func authentication(headers string) (failed, known bool) {
	var passed, faulted bool
	// The receiver puts its results on top of any that the sender has made up.
	first := map[string]int{}
	for i, field := range resultsHeader.FindAllString(headers, -1) {
		for _, result := range authenticationResult.FindAllStringSubmatch(strings.ToLower(field), -1) {
			method, verdict := result[1], result[2]
			if at, seen := first[method]; seen && at != i {
				continue
			}
			first[method] = i
			fails := strings.HasSuffix(verdict, "fail")
			if fails && method == "dmarc" {
				return true, true
			}
			passed, faulted = passed || verdict == "pass", faulted || fails
		}
	}
	return faulted && !passed, faulted || passed
}

// resultsHeader matches the headers that hold such results, since a subject or a name can imitate them.
var resultsHeader = lazyregexp.New(`(?im)^[\w *-]*(auth|spf|dkim|dmarc)[\w *-]*:.*(\n[ \t].*)*`)

// memberKey spells "plaintextBody" and "plaintext_body" alike.
func memberKey(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// A mailShape says which of a message's members an object has.
type mailShape struct{ sender, subject, thread, payload bool }

func (m *mailShape) add(member string) {
	switch member {
	case "from", "sender", "fromaddress", "fromemail":
		m.sender = true
	case "subject", "snippet", "bodypreview", "plaintextbody":
		m.subject = true
	case "threadid":
		m.thread = true
	case "payload": // in which Gmail's own API keeps the headers
		m.payload = true
	}
}

func (m mailShape) isMessage() bool { return m.sender && m.subject || m.thread && m.payload }

var (
	senderMembers = []string{"from", "sender", "fromaddress", "fromemail", "address", "email"}
	bodyMembers   = []string{"body", "content", "plaintextbody", "htmlbody", "text", "html", "snippet", "bodypreview"}
)

// withholdObject returns the edits that leave a stub of a suspect message. The object
// keeps its members, and its ids and dates, since a client may check it against a schema.
func withholdObject(strs []jsonString, withhold func(Message) string) (edits []edit) {
	var m Message
	var found []Finding
	var headers, text strings.Builder
	var prose []jsonString
	for i, s := range strs {
		found = append(found, s.found...)
		text.WriteString(s.member + ": " + s.text + "\n")
		isBody := slices.Contains(bodyMembers, s.member)
		switch {
		case s.member == "value" && i > 0 && strs[i-1].member == "name":
			headers.WriteString(strs[i-1].text + ": " + s.text + "\n")
			if m.From == "" && strings.EqualFold(strs[i-1].text, "from") {
				m.From = s.text
			}
		case strings.Contains(s.member, "header"):
			headers.WriteString(s.text + "\n")
		case !isBody:
			headers.WriteString(s.member + ": " + strings.ReplaceAll(s.text, "\n", " ") + "\n")
		}
		if m.From == "" && slices.Contains(senderMembers, s.member) {
			m.From = s.text
		}
		if isBody || s.member == "subject" || len(s.found) > 0 || !isToken(s.text) {
			prose, m.Identity = append(prose, s), append(m.Identity, s.text)
		}
	}
	forged, _ := authentication(headers.String())
	if m.Reasons, m.Text = suspicions(found, forged), text.String(); len(m.Reasons) == 0 {
		return nil
	}
	slices.Sort(m.Identity)
	m.Identity = append(m.Identity, m.From)
	stub := withhold(m)
	if stub == "" {
		return nil
	}
	longest := slices.MaxFunc(prose, func(a, b jsonString) int { return len(a.text) - len(b.text) })
	for _, s := range prose {
		if s.span == longest.span {
			edits = append(edits, edit{s.span, stub})
		} else {
			edits = append(edits, edit{s.span, "[withheld]"})
		}
	}
	return edits
}

// isToken reports whether s could be an id, a date, an address or the name of a type.
func isToken(s string) bool {
	const longest = 256
	return len(s) <= longest && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// A headerBlock is the lines with which a message begins in a text.
type headerBlock struct {
	span
	// first is the name of its first header.
	first         string
	from, subject string
	dated         bool
}

// headerBlocks finds where each message of a text begins. A server begins all alike,
// so a block that begins otherwise than the first is a quotation.
func headerBlocks(s string) (blocks []headerBlock) {
	var block headerBlock
	finish := func() {
		if block.from != "" && (block.subject != "" || block.dated) && (len(blocks) == 0 || block.first == blocks[0].first) {
			blocks = append(blocks, block)
		}
		block = headerBlock{}
	}
	at := 0
	for line := range strings.Lines(s) {
		name, value, isHeader := header(line)
		folded := block.first != "" && (line[0] == ' ' || line[0] == '\t') && strings.TrimSpace(line) != ""
		if block.first == "" && isHeader {
			block.first, block.start = name, at
		}
		at += len(line)
		switch block.end = at; {
		case name == "from":
			block.from = cmp.Or(block.from, value)
		case name == "subject":
			block.subject = cmp.Or(block.subject, value)
		case name == "date":
			block.dated = true
		case !isHeader && !folded:
			block.end -= len(line)
			finish()
		}
	}
	finish()
	return blocks
}

// header reads a line such as "Thread ID: 7", which may be an item of a list.
func header(line string) (name, value string, ok bool) {
	const longestName = 40
	name, value, ok = strings.Cut(line, ":")
	name = strings.Trim(name, " \t*-.0123456789")
	if !ok || name == "" || len(name) > longestName || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' && r != ' ' }) {
		return "", "", false
	}
	return strings.ToLower(name), strings.Trim(value, " \t\r\n*"), true
}

// withholdFromText returns s with a stub for each suspect message, and without hidden text.
func withholdFromText(s string, found []Finding, withhold func(Message) string) string {
	var out strings.Builder
	var begun []Finding
	done := 0
	// take returns the next stretch of s with its findings. One that runs on is the next stretch's too.
	take := func(end int) (string, []Finding) {
		for len(found) > 0 && found[0].Start < end {
			begun, found = append(begun, found[0]), found[1:]
		}
		var own []Finding
		for _, f := range begun {
			if f.Start, f.End = max(f.Start, done)-done, min(f.End, end)-done; f.Start < f.End {
				own = append(own, f)
			}
		}
		begun = slices.DeleteFunc(begun, func(f Finding) bool { return f.End <= end })
		text := s[done:end]
		done = end
		return text, own
	}
	blocks, forged := headerBlocks(s), false
	for i, block := range blocks {
		out.WriteString(Strip(take(block.start)))
		end := len(s)
		if i+1 < len(blocks) {
			end = blocks[i+1].start
		}
		// A body can imitate the start of a message, so a failure stands until other results come.
		if failed, known := authentication(s[block.start:block.end]); known {
			forged = failed
		}
		text, own := take(end)
		m := Message{From: block.from, Reasons: suspicions(own, forged), Text: text, Identity: []string{block.from, block.subject, s[block.end:end]}}
		var stub string
		if len(m.Reasons) > 0 {
			for _, f := range own {
				m.Identity = append(m.Identity, text[f.Start:f.End])
			}
			stub = withhold(m)
		}
		if stub != "" {
			out.WriteString(stub + "\n\n")
		} else {
			out.WriteString(Strip(text, own))
		}
	}
	out.WriteString(Strip(take(len(s))))
	return out.String()
}
