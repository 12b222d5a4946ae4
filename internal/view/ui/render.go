package ui

import (
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fwlog/fwlog/internal/judge/policy"
	"github.com/fwlog/fwlog/internal/sys/term"
	"github.com/fwlog/fwlog/internal/view/query"
)

// A view is the data of one page's template.
type view any

// A builder makes the view that a request asks for.
type builder func(*http.Request, *frame) (view, error)

// An httpError is the fault of a request, and not of the log.
type httpError struct {
	error
	code int
}

var errNoPage = httpError{errors.New("there is no such page"), http.StatusNotFound}

func badRequest(err error) error { return httpError{err, http.StatusBadRequest} }

// layout holds the templates that every page shares.
var layout = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("layout.html").Funcs(funcs).ParseFS(files,
		"templates/layout.html", "templates/parts.html", "templates/detail.html", "templates/answer.html", "templates/fleet.html"))
})

// page returns the handler that renders the named template with build's view.
// A nil view stands for one that must wait until the log has been read.
func (s *Server) page(name string, build builder) http.Handler {
	pages := make(map[string]*template.Template)
	for _, name := range []string{name, "error", "loading"} {
		pages[name] = template.Must(template.Must(layout().Clone()).ParseFS(files, "templates/"+name+".html"))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.live.update(r.Context())
		f, page, code := s.frame(name, r), pages[name], http.StatusOK
		var err error
		if f.View, err = build(r, f); err != nil {
			f.Title, f.View, page, code = "Cannot show this", err.Error(), pages["error"], statusOf(err)
		} else if f.View == nil {
			page = pages["loading"]
		}
		if f.Log != nil { // This very page may have met a fault.
			f.Status.Verdict = cmp.Or(f.Log.status().Verdict, f.Status.Verdict)
		}
		var html strings.Builder
		if err := page.Execute(&html, f); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.WriteHeader(code)
		// The templates disarm markup. Escaping the whole page as well means that
		// no field can forget the characters that hide or reorder text.
		_, _ = io.WriteString(w, term.EscapeLines(html.String(), ""))
	})
}

func statusOf(err error) int {
	if known, ok := errors.AsType[httpError](err); ok {
		return known.code
	}
	if errors.Is(err, query.ErrNoEvent) {
		return http.StatusNotFound
	}
	if errors.Is(err, query.ErrUnvouched) {
		return http.StatusConflict
	}
	return http.StatusInternalServerError
}

// command returns a command for the person to run on this home.
func (s *Server) command(words ...string) string { return query.Command(s.opts.Home, words...) }

var funcs = template.FuncMap{
	"line":    term.Escape,
	"number":  term.Number[int],
	"count":   term.Count[int],
	"seq":     term.Number[uint64],
	"events":  func(n uint64) string { return term.Count(n, "event") },
	"when":    func(t time.Time) string { return term.Time(t, time.Now()) },
	"stamp":   func(t time.Time) string { return t.Local().Format("Mon 2 Jan 2006, 15:04:05 MST") },
	"percent": func(part, whole uint64) uint64 { return min(100, 100*part/max(whole, 1)) },
	"short":   query.ShortID,
	"tool":    shortTool,
	"base":    path.Base,
	"link":    link,
	"diff":    diffLines,
	"grant":   policy.DescribeGrant,
	"none":    none,
	"ago":     func(t time.Time) string { return term.Ago(t, time.Now()) },
}

// shortTool drops the server from an MCP tool's name, which would fill its column.
func shortTool(name string) string {
	parts := strings.Split(name, "__")
	return parts[len(parts)-1]
}

// link returns an address on this server. pairs are names and values, of which
// those with no value are left out.
func link(path string, pairs ...string) string { return withParams(path, url.Values{}, pairs) }

// relink returns the request's address with some parameters changed.
func relink(r *http.Request, pairs ...string) string {
	return withParams(r.URL.Path, r.URL.Query(), pairs)
}

func withParams(path string, params url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if params.Del(pair[0]); pair[1] != "" {
			params.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: params.Encode()}).String()
}

func eventURL(seq uint64) string { return fmt.Sprintf("/event/%d", seq) }
