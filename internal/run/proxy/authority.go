package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// An authority vouches for the proxy to the programs of one run. Its key is never
// written down, and its certificate is good only for the hosts that are inspected.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
}

// newAuthority returns an authority for some addresses and domains.
func newAuthority(names []string) (*authority, error) {
	template := newTemplate("fwlog, for one run of a sandbox")
	template.IsCA, template.MaxPathLenZero, template.KeyUsage = true, true, x509.KeyUsageCertSign
	template.PermittedDNSDomainsCritical = true
	for _, name := range names {
		if ip := net.ParseIP(name); ip == nil {
			template.PermittedDNSDomains = append(template.PermittedDNSDomains, name)
		} else if v4 := ip.To4(); v4 != nil {
			template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: v4, Mask: net.CIDRMask(32, 32)})
		} else {
			template.PermittedIPRanges = append(template.PermittedIPRanges, &net.IPNet{IP: ip, Mask: net.CIDRMask(128, 128)})
		}
	}
	// A kind of name of which none is listed would be unconstrained (RFC 5280, section 4.2.1.10).
	if len(template.PermittedDNSDomains) == 0 {
		template.PermittedDNSDomains = []string{"invalid"}
	}
	if len(template.PermittedIPRanges) == 0 {
		template.PermittedIPRanges = []*net.IPNet{{IP: net.IPv4zero.To4(), Mask: net.CIDRMask(32, 32)}}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return &authority{cert, key}, err
}

// certificate returns one for the proxy to show as name.
func (a *authority) certificate(name string) (*tls.Certificate, error) {
	template := newTemplate("fwlog, in place of a host")
	template.KeyUsage, template.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if ip := net.ParseIP(name); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{name}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

func newTemplate(organization string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{organization}},
		NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(1, 0, 0), BasicConstraintsValid: true,
	}
}

// prepareInspection makes the run's authority, if it has hosts to inspect.
func (p *Proxy) prepareInspection() (err error) {
	p.userRoots = sync.OnceValue(func() *x509.CertPool {
		pool := p.network.SystemRoots().Clone()
		pool.AppendCertsFromPEM(readCertificates(namedRoots(p.config.Environ)))
		return pool
	})
	var names []string
	for _, pattern := range p.limited {
		names = append(names, strings.TrimPrefix(pattern, "*."))
	}
	for _, ph := range p.placeholders {
		for _, binding := range ph.hosts {
			names = append(names, (&url.URL{Host: binding.Host}).Hostname())
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	if p.authority, err = newAuthority(slices.Compact(names)); err != nil {
		return err
	}
	// Most programs read this file in place of the usual one, so it holds that too.
	p.bundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.authority.cert.Raw})
	p.bundle = append(p.bundle, readCertificates(append(namedRoots(p.config.Environ), systemRootsFile()))...)
	return nil
}

// rootsVariables each name a file of the authorities that some programs trust.
var rootsVariables = []string{
	"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
	"PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT",
}

func namedRoots(environ []string) (paths []string) {
	for _, name := range rootsVariables {
		paths = append(paths, getenv(environ, name))
	}
	return paths
}

// systemRootsFile returns the file in which this system lists its authorities.
func systemRootsFile() string {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}

// systemRoots is [x509.SystemCertPool] without its regard for the environment,
// which on macOS it has none of.
func systemRoots() *x509.CertPool {
	if runtime.GOOS == "darwin" {
		if pool, err := x509.SystemCertPool(); err == nil {
			return pool
		}
	}
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(readCertificates([]string{systemRootsFile()}))
	return pool
}

// readCertificates returns the certificates in some files. A file may hold a private key
// beside them, which must not get into the sandbox. One that cannot be read adds no trust.
func readCertificates(paths []string) (certificates []byte) {
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		text, _ := os.ReadFile(path)
		for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				certificates = append(certificates, pem.EncodeToMemory(block)...)
			}
		}
	}
	return certificates
}
