package effect

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/fwlog/fwlog/events"
)

func TestNetworkOfAddress(t *testing.T) {
	t.Parallel()
	for want, addresses := range map[events.Network]string{
		events.NetworkLoopback: "127.0.0.1 127.9.9.9 0.0.0.0 :: ::1 ::ffff:127.0.0.1 64:ff9b::7f00:1",
		events.NetworkMetadata: "169.254.169.254 169.254.0.1 100.100.100.200 168.63.129.16 fd00:ec2::254 fe80::1%eth0 64:ff9b::a9fe:aa02",
		events.NetworkPrivate: `10.0.0.1 172.31.255.255 192.168.0.1 100.64.0.1 0.1.2.3 198.18.0.1 224.0.0.1 255.255.255.255
			fc00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1 ::10.0.0.1`,
		"": "192.0.2.1 172.32.0.1 100.128.0.1 2001:db8::1 64:ff9b::c000:201",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := NetworkOfAddress(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s is on the network %q, want %q", address, got, want)
			}
		}
	}
}
