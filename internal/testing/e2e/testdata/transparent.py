"""Uses the network as programs do that know nothing of a proxy. The argument is an allowed loopback port."""
import ctypes, errno, socket, struct, sys
from socket import AF_INET, AF_INET6, SOCK_DGRAM, SOCK_STREAM

def talk(s):
    """The far end speaks first, and answers only after our half-close."""
    with s:
        f = s.makefile()
        greeting = f.readline().strip()
        s.sendall(b"ping")
        s.shutdown(socket.SHUT_WR)
        assert f.read() == "ping"
        return greeting

def reach(host, port, timeout=None):
    return talk(socket.create_connection((host, port), timeout))

def fails(host, port, timeout=None):
    try:
        socket.create_connection((host, port), timeout)
    except OSError as e:
        return e.errno

def serve(family, kind, port):
    s = socket.socket(family, kind)  # with no SO_REUSEADDR
    s.bind(("", port))
    if kind == SOCK_STREAM:
        s.listen()
    return s

def outside():
    assert reach("git.test", 22) == "git.test:22"
    assert reach("a.b.wild.test", 443, timeout=600) == "a.b.wild.test:443"  # a socket that does not block
    assert reach("192.0.2.5", 5432) == "192.0.2.5:5432"
    assert reach("::ffff:" + socket.gethostbyname("git.test"), 22) == "git.test:22"  # as Java does
    with socket.create_connection(("198.18.0.53", 53)) as s:
        query = struct.pack("!6H", 1, 0, 1, 0, 0, 0) + b"\3git\4test\0\0\1\0\1"
        s.sendall(struct.pack("!H", len(query)) + query)
        assert socket.inet_ntoa(s.recv(512)[-4:]) == socket.gethostbyname("git.test")

hosts_port = int(sys.argv[1])
outside()
assert reach("127.0.0.1", hosts_port) == "host"
assert socket.getaddrinfo("git.test", 22, AF_INET, flags=socket.AI_ADDRCONFIG)
assert fails("unlisted.test", 443) == socket.EAI_NONAME
assert fails("git.test", 443) == errno.ECONNREFUSED
assert fails("192.0.2.6", 5432, timeout=600) == errno.ECONNREFUSED

for family, port in (AF_INET, 22), (AF_INET6, 443), (AF_INET, 53), (AF_INET6, 5432), (AF_INET, hosts_port):
    with serve(family, SOCK_STREAM, port) as own, serve(family, SOCK_DGRAM, port):
        outside()
        with socket.create_connection(("127.0.0.1", port)) as c:
            assert own.accept()[1][1] == c.getsockname()[1]

ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE, as hardened programs call it
outside()
print("done")
