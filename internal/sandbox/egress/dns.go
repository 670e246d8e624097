package egress

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

const (
	// maxQuery is far more than one question takes.
	maxQuery = 4096
	// addressTTL is in seconds.
	addressTTL = 30
	// dnsIdleTime is how long a TCP connection to the name server may wait for a query.
	dnsIdleTime = 30 * time.Second
)

// ServeDNS answers the queries that come to c, until ctx is done.
//
// The answer for an allowed name is an address that stands for it, and Carry turns that back into the name. No query is
// ever passed on, so DNS carries nothing out of the sandbox or into it.
func (g *Gate) ServeDNS(ctx context.Context, c net.PacketConn) {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	query := make([]byte, maxQuery)
	for {
		n, from, err := c.ReadFrom(query)
		if err != nil {
			return
		}
		if reply := g.answer(query[:n]); reply != nil {
			_, _ = c.WriteTo(reply, from) // the client asks again
		}
	}
}

// serveDNSStream is ServeDNS over TCP, where each message follows its length.
func (g *Gate) serveDNSStream(ctx context.Context, c net.Conn) {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	query := make([]byte, maxQuery)
	for {
		_ = c.SetDeadline(time.Now().Add(dnsIdleTime))
		var size uint16
		if err := binary.Read(c, binary.BigEndian, &size); err != nil || size > maxQuery {
			return
		}
		if _, err := io.ReadFull(c, query[:size]); err != nil {
			return
		}
		reply := g.answer(query[:size])
		if reply == nil {
			return
		}
		if _, err := c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
}

// answer returns the reply to a message, or nil if it is not a query.
func (g *Gate) answer(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, OpCode: header.OpCode, RecursionDesired: header.RecursionDesired,
		Response: true, Authoritative: true, RecursionAvailable: true,
	}}
	questions, err := parser.AllQuestions()
	switch {
	case header.OpCode != 0:
		reply.RCode = dnsmessage.RCodeNotImplemented
	case err != nil || len(questions) != 1:
		reply.RCode = dnsmessage.RCodeFormatError
	default:
		reply.Questions = questions
		reply.Answers, reply.RCode = g.records(questions[0])
	}
	packed, err := reply.Pack()
	if err != nil {
		return nil
	}
	return packed
}

var localhost = netip.MustParseAddr("127.0.0.1")

// records answers one question. A name has an IPv4 address and no other record, wherever the real host is.
func (g *Gate) records(q dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	name := strings.ToLower(strings.TrimSuffix(q.Name.String(), "."))
	wantsAddress := q.Type == dnsmessage.TypeA && q.Class == dnsmessage.ClassINET
	network := g.Network()
	local := name == "localhost" || strings.HasSuffix(name, ".localhost")
	switch {
	case local:
	case !isHostName(name):
		return nil, dnsmessage.RCodeNameError
	case network.Ask: // the operator is asked at the connection, when the port is known
	case !AllowsSomePort(network, name):
		if wantsAddress { // a client asks for several types, and one record in the trace is enough
			g.Refused(run.Refusal{Target: name, Rule: name, Why: run.NameNotAllowed})
		}
		return nil, dnsmessage.RCodeNameError
	}
	if !wantsAddress {
		return nil, dnsmessage.RCodeSuccess
	}
	addr := localhost
	if !local {
		addr = g.names.address(name, network)
	}
	return []dnsmessage.Resource{{
		Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: addressTTL},
		Body:   &dnsmessage.AResource{A: addr.As4()},
	}}, dnsmessage.RCodeSuccess
}

// isHostName reports whether a rule could name exactly this host, and it is not an address.
func isHostName(name string) bool {
	rule, err := policies.ParseRule(name)
	_, notAddress := netip.ParseAddr(name)
	return err == nil && rule.String() == name && !strings.ContainsAny(name, "*:") && notAddress != nil
}
