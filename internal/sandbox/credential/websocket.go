package credential

import (
	"encoding/binary"
	"errors"
	"io"
)

// The parts of a WebSocket frame's first two bytes (RFC 6455, section 5.2).
const (
	finalBit     = 0x80
	reservedBits = 0x70
	controlBit   = 0x08
	opcodeBits   = 0x0f
	maskedBit    = 0x80
	// A length up to shortLength stands in the second byte. The two values above it announce 2 or 8 more bytes.
	shortLength = 125
)

// maxFragment is the most of a frame that is held at once. A longer frame is passed on in fragments.
const maxFragment = 1 << 20

// A webSocket masks the messages that a server sends, however they are cut into frames. What the agent sends passes
// unchanged.
type webSocket struct {
	io.ReadWriteCloser
	stream maskStream

	// first is the first byte of the server's current frame, and left is how much of its payload is still to come.
	first byte
	left  uint64
	ready []byte
}

func (s *webSocket) Read(p []byte) (int, error) {
	if len(s.ready) == 0 {
		if err := s.nextFragment(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.ready)
	s.ready = s.ready[n:]
	return n, nil
}

func (s *webSocket) nextFragment() error {
	if s.left == 0 {
		if err := s.readHeader(); err != nil {
			return err
		}
	}
	payload := make([]byte, min(s.left, maxFragment))
	if _, err := io.ReadFull(s.ReadWriteCloser, payload); err != nil {
		return err
	}
	s.left -= uint64(len(payload))
	first := s.first
	if s.left > 0 {
		first &^= finalBit
		s.first &^= opcodeBits // the rest continues this fragment
	}
	if first&controlBit != 0 {
		s.ready = frame(first, []byte(s.stream.mask().all(string(payload))))
	} else {
		s.ready = frame(first, s.stream.next(payload, first&finalBit != 0))
	}
	return nil
}

func (s *webSocket) readHeader() error {
	var head [2]byte
	if _, err := io.ReadFull(s.ReadWriteCloser, head[:]); err != nil {
		return err
	}
	s.first, s.left = head[0], uint64(head[1])
	if head[0]&reservedBits != 0 || head[1]&maskedBit != 0 || head[0]&controlBit != 0 && s.left > shortLength {
		return errors.New("the server sent a WebSocket frame in which belay cannot mask a secret")
	}
	if s.left <= shortLength {
		return nil
	}
	var length [8]byte
	digits := length[:]
	if s.left == shortLength+1 {
		digits = length[6:]
	}
	_, err := io.ReadFull(s.ReadWriteCloser, digits)
	s.left = binary.BigEndian.Uint64(length[:])
	return err
}

func frame(first byte, payload []byte) []byte {
	var head []byte
	switch size := len(payload); {
	case size <= shortLength:
		head = []byte{first, byte(size)}
	case size <= 0xffff:
		head = binary.BigEndian.AppendUint16([]byte{first, shortLength + 1}, uint16(size))
	default:
		head = binary.BigEndian.AppendUint64([]byte{first, shortLength + 2}, uint64(size))
	}
	return append(head, payload...)
}
