package osv

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/fwlog/fwlog/internal/judge/packages"
	"github.com/fwlog/fwlog/internal/sys/regular"
	"github.com/fwlog/fwlog/internal/sys/term"
)

// Exports is where OSV publishes its advisories, in ECOSYSTEM/all.zip.
const Exports = "https://osv-vulnerabilities.storage.googleapis.com/"

const (
	maxDownload = 4 << 30
	// maxArchived bounds each file within an archive.
	maxArchived = 64 << 20
	// stallTime is how long a server may send nothing.
	stallTime = time.Minute
)

// readPath takes in a file, or the .json and .zip files in a folder.
func (c *collection) readPath(root string) error {
	if info, err := os.Stat(root); err != nil {
		return err
	} else if !info.IsDir() {
		return c.readFile(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case entry.IsDir() && name != "." && isHidden(name):
			return fs.SkipDir
		case entry.IsDir() || !isJSON(name) && !strings.EqualFold(path.Ext(name), ".zip"):
			return nil
		}
		return c.readFile(filepath.Join(root, name))
	})
}

// isHidden also holds for the "._" files that macOS adds to archives.
func isHidden(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

func isJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") && !isHidden(name) }

func (c *collection) readFile(name string) error {
	file, info, err := regular.Open(name)
	if err == nil {
		defer file.Close()
		err = c.readExport(file, info.Size())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// readExport takes in a zip archive or JSON.
func (c *collection) readExport(file io.ReaderAt, size int64) error {
	if size == 0 {
		return errors.New("it is empty")
	}
	var magic [2]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil || string(magic[:]) != "PK" {
		return c.read(io.NewSectionReader(file, 0, size))
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if isJSON(entry.Name) {
			if err := c.readArchived(entry); err != nil {
				return fmt.Errorf("%s: %w", entry.Name, err)
			}
		}
	}
	return nil
}

func (c *collection) readArchived(entry *zip.File) error {
	if entry.UncompressedSize64 > maxArchived {
		return errors.New("it is larger than " + term.Size(maxArchived))
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	return c.read(content)
}

// readURL takes in one file, or under an address that ends in "/" the export of each ecosystem.
func (u *Update) readURL(ctx context.Context, c *collection, address *url.URL) error {
	addresses := []*url.URL{address}
	if address.Path == "" || strings.HasSuffix(address.Path, "/") {
		addresses = nil
		for _, e := range packages.Ecosystems {
			addresses = append(addresses, address.JoinPath(string(e), "all.zip"))
		}
	}
	for _, address := range addresses {
		if err := u.readDownload(ctx, c, address); err != nil {
			return fmt.Errorf("%s: %w", public(address), err)
		}
	}
	return nil
}

// public returns an address without the parts that may hold a token.
func public(address *url.URL) string { return address.Scheme + "://" + address.Host + address.Path }

func (u *Update) readDownload(ctx context.Context, c *collection, address *url.URL) error {
	// An archive is read from its end, so it needs a file. One with no name is gone after a kill too.
	file, err := os.CreateTemp(u.Store.Dir, ".download")
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil {
		return err
	}
	size, err := u.download(ctx, file, address)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err // which does not repeat the whole address
	} else if err != nil {
		return err
	}
	return c.readExport(file, size)
}

var errStalled = errors.New("the server has sent nothing for a minute")

func (u *Update) download(ctx context.Context, to io.Writer, address *url.URL) (size int64, err error) {
	if err := checkScheme(address); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallTime, func() { cancel(errStalled) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return 0, err
	}
	response, err := (&http.Client{CheckRedirect: checkRedirect}).Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return 0, errors.New("the server answers " + response.Status)
	}
	const piece = 64 << 10
	for size <= maxDownload {
		n, err := io.CopyN(to, response.Body, piece)
		if size += n; errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return 0, err
		}
		stall.Reset(stallTime)
		u.Progress(fmt.Sprintf("%s of %s", term.Size(size), address.Path))
	}
	return 0, errors.New("it is larger than " + term.Size(int64(maxDownload)))
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if len(earlier) >= 10 {
		return errors.New("the server redirects without end")
	}
	return checkScheme(next.URL)
}

// checkScheme refuses an address at which anyone on the way could leave advisories out.
func checkScheme(address *url.URL) error {
	ip, _ := netip.ParseAddr(address.Hostname()) // a name is no loopback address
	if address.Scheme == "https" || address.Scheme == "http" && (ip.IsLoopback() || address.Hostname() == "localhost") {
		return nil
	}
	return errors.New("advisories must come over https, or over http from this machine")
}
