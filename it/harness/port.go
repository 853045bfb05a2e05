package harness

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"syscall"
)

// A server's port must stay free before it starts and while it restarts, so ports come from below
// those that the kernel hands out. A test process claims a block of them by listening on the first.
const (
	firstPort  = 20_000
	blockPorts = 100
	portBlocks = 120
)

var ports struct {
	sync.Mutex
	claims     []net.Listener
	next, left int
}

// FreeAddress returns a loopback address that nothing listens on, and that no other test will get.
func FreeAddress(t T) string {
	t.Helper()
	ports.Lock()
	defer ports.Unlock()
	for range 10 * portBlocks {
		if ports.left == 0 {
			first := firstPort + blockPorts*rand.IntN(portBlocks)
			claim, err := net.Listen("tcp", loopback(first))
			if err != nil {
				continue
			}
			ports.claims, ports.next, ports.left = append(ports.claims, claim), first+1, blockPorts-1
		}
		address := loopback(ports.next)
		ports.next, ports.left = ports.next+1, ports.left-1
		if isFree(address) {
			return address
		}
	}
	t.Fatalf("no port is free from %d on", firstPort)
	return ""
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// isFree binds without listening. A child that is forked meanwhile would keep a listener, and so the port, for a moment.
func isFree(address string) bool {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer syscall.Close(socket)
	at := netip.MustParseAddrPort(address)
	return syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1) == nil &&
		syscall.Bind(socket, &syscall.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}) == nil
}
