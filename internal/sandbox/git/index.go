package git

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"

	"github.com/belay/belay/internal/base/nolink"
)

const (
	maxIndex = 64 << 20
	// maxBlob is the largest file that is compared with what the index holds for it.
	maxBlob     = 32 << 20
	gitlinkMode = 0o160000
	linkMode    = 0o120000
)

// staged is what the index holds for a path.
type staged struct {
	mode   uint32
	object []byte
	// stat is the file's status as the index has it.
	stat []byte
	// inode is the file's inode when git last matched the file with the entry, or zero if it never has.
	inode uint32
	// unwatched means assume-unchanged or skip-worktree, and intended that it is from git add -N.
	unwatched, intended bool
}

// indexFile returns the index, and whether it could be read. A repository need not have one.
func (r repository) indexFile() (data []byte, ok bool) {
	data, err := nolink.Read(r.gitDir+"/index", maxIndex)
	return data, err == nil || errors.Is(err, fs.ErrNotExist)
}

// tracked yields each path in the index. A path is valid only until the next is yielded.
func (r repository) tracked(c *config) iter.Seq2[[]byte, staged] {
	return func(yield func([]byte, staged) bool) {
		data, _ := r.indexFile()
		parseIndex(data, c.hashSize(), yield)
	}
}

// hashSize is the length of an object's name.
func (c *config) hashSize() int {
	if c.last("extensions.objectformat") == "sha256" {
		return sha256.Size
	}
	return sha1.Size
}

// parseIndex calls yield for each entry, and reports whether those were all that git would find.
func parseIndex(data []byte, hashSize int, yield func([]byte, staged) bool) (whole bool) {
	if len(data) < 12 || string(data[:4]) != "DIRC" {
		return len(data) == 0
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	flags := 40 + hashSize // after the stat data and the object's name
	var name []byte
	for data = data[12:]; count > 0 && len(data) > flags+4; count-- {
		e := staged{
			inode: binary.BigEndian.Uint32(data[20:]), mode: binary.BigEndian.Uint32(data[24:]),
			stat: data[:40], object: data[40:flags], unwatched: data[flags]&0x80 != 0,
		}
		start, keep := flags+2, 0
		if data[flags]&0x40 != 0 {
			e.unwatched = e.unwatched || data[start]&0x40 != 0
			e.intended = data[start]&0x20 != 0
			start += 2
		}
		if version == 4 { // a name says how much of the one before it to drop
			drop := int(data[start] & 0x7f)
			for start++; data[start-1]&0x80 != 0 && start < len(data) && drop <= len(name); start++ {
				drop = (drop+1)<<7 | int(data[start]&0x7f)
			}
			keep = len(name) - drop
		}
		length := bytes.IndexByte(data[start:], 0)
		if length < 0 || keep < 0 || keep+length > 4096 {
			return false
		}
		name = append(name[:keep], data[start:start+length]...)
		// Git goes by the stated length, so it would read another name here.
		stated := int(binary.BigEndian.Uint16(data[flags:]) & 0xfff)
		if stated != min(len(name), 0xfff) || !yield(name, e) {
			return false
		}
		end := start + length + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		data = data[min(end, len(data)):]
	}
	// Extensions follow. The extension of a split index names a file with more entries.
	for len(data) >= 8+hashSize && string(data[:4]) != "link" {
		data = data[min(8+int(binary.BigEndian.Uint32(data[4:])), len(data)):]
	}
	return count == 0 && len(data) == hashSize
}

// holdsObject reports whether a file or link has the content of an index entry, ignoring CRLF line ends. It
// subtracts what it reads from budget, and reads no file that is larger than that.
func holdsObject(path string, mode uint32, object []byte, budget *int64) bool {
	var content []byte
	var err error
	if mode == linkMode {
		var target string
		target, err = os.Readlink(path)
		content = []byte(target)
	} else {
		content, err = nolink.Read(path, min(maxBlob, *budget))
		*budget -= int64(len(content))
	}
	is := func(content []byte) bool {
		sum := sha1.New()
		if len(object) == sha256.Size {
			sum = sha256.New()
		}
		fmt.Fprintf(sum, "blob %d\x00", len(content))
		sum.Write(content)
		return bytes.Equal(sum.Sum(nil), object)
	}
	return err == nil && (is(content) || is(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
}
