package effect

import (
	"net/netip"
	"slices"

	"github.com/fwlog/fwlog/events"
)

// NetworkOf says where a host is, as far as its name tells. The name is spelled as
// by [Host], without a port or brackets.
func NetworkOf(name string) events.Network { return address{name: name}.network() }

// NetworkOfAddress says where an address is that a name has been resolved to.
func NetworkOfAddress(ip netip.Addr) events.Network {
	ip = ip.Unmap().WithZone("")
	if network := NetworkOf(ip.String()); network != "" {
		return network
	}
	within := func(prefix netip.Prefix) bool { return prefix.Contains(ip) }
	switch bytes := ip.As16(); {
	case within(nat64):
		return NetworkOfAddress(netip.AddrFrom4([4]byte(bytes[12:])))
	case ip.IsLinkLocalUnicast():
		return events.NetworkMetadata // each cloud has addresses of its own there
	case ip.IsPrivate(), !ip.IsGlobalUnicast(), slices.ContainsFunc(notRouted, within):
		return events.NetworkPrivate
	}
	return ""
}

// nat64 holds IPv4 addresses, in its last four bytes (RFC 6052).
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// notRouted are the other ranges that stay within a site or a provider, or that wrap
// an IPv4 address which may (IANA's registries of special-purpose addresses).
var notRouted = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b:1::/48"), netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}
