package credential

import (
	"bytes"
	"crypto/sha1"
	"encoding/binary"
	"encoding/pem"
	"slices"
	"strconv"
	"strings"
)

// certificates is a list of certificates in DER.
type certificates [][]byte

// add appends the new certificates of a PEM file. Whatever else the file holds, such as a key, is left out.
func (all certificates) add(file []byte) certificates {
	for {
		var block *pem.Block
		block, file = pem.Decode(file)
		if block == nil {
			return all
		}
		known := slices.ContainsFunc(all, func(der []byte) bool { return bytes.Equal(der, block.Bytes) })
		if block.Type == "CERTIFICATE" && !known {
			all = append(all, block.Bytes)
		}
	}
}

func (all certificates) pem() string {
	var text strings.Builder
	for _, der := range all {
		_ = pem.Encode(&text, &pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	return text.String()
}

// javaKeyStore returns the certificates in the JKS format, with Java's usual password.
func (all certificates) javaKeyStore() string {
	const magic, version, trustedCertificate = 0xfeedfeed, 2, 2
	var store []byte
	number := func(n uint32) { store = binary.BigEndian.AppendUint32(store, n) }
	text := func(s string) { store = append(binary.BigEndian.AppendUint16(store, uint16(len(s))), s...) }
	number(magic)
	number(version)
	number(uint32(len(all)))
	for i, der := range all {
		number(trustedCertificate)
		text(strconv.Itoa(i))
		store = binary.BigEndian.AppendUint64(store, 0) // when it was added
		text("X.509")
		number(uint32(len(der)))
		store = append(store, der...)
	}
	// The format fixes this digest: the password in UTF-16, a set phrase, and the content.
	const prefix = "\x00c\x00h\x00a\x00n\x00g\x00e\x00i\x00t" + "Mighty Aphrodite"
	digest := sha1.Sum(append([]byte(prefix), store...))
	return string(store) + string(digest[:])
}
