package snapshot

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"sort"
)

// A pack collects git objects, and saves them in the two files of gitformat-pack(5). Making and removing a file for
// each object would take most of the time of a diff.
type pack struct {
	hashSize int
	objects  map[string]object // by binary name
}

type object struct {
	kind string
	data []byte
}

// packedKinds has the number that stands for each kind of object in a pack.
var packedKinds = map[string]byte{"tree": 2, "blob": 3}

func newPack(hashSize int) pack { return pack{hashSize: hashSize, objects: map[string]object{}} }

// add returns the object's binary name.
func (p pack) add(kind string, data []byte) (id string) {
	id = objectID(p.hashSize, kind, data)
	p.objects[id] = object{kind, data}
	return id
}

// addTree adds the trees of some files, which are in order, and returns the name of the top one.
func (p pack) addTree(files []file) string {
	return hexName(buildTree(files, 0, func(tree []byte) string { return p.add("tree", tree) }))
}

// save puts the pack in a folder of objects that has no other. It must be smaller than 2 GB.
func (p pack) save(objects string) error {
	path := filepath.Join(objects, "pack", "pack-0")
	if err := os.Mkdir(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path+".pack", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(f)
	index := p.write(out)
	return errors.Join(out.Flush(), f.Close(), os.WriteFile(path+".idx", p.encodeIndex(index), 0o600))
}

// A packIndex says where a pack has its objects. The lists are in the order of the names.
type packIndex struct {
	names         []string
	crcs, offsets []uint32
	packSum       []byte
}

// write writes the pack, in version 2. out keeps the first error.
func (p pack) write(out *bufio.Writer) packIndex {
	index := packIndex{names: sortedKeys(p.objects)}
	sum, crc := newHash(p.hashSize), crc32.NewIEEE()
	var written byteCount
	w := io.MultiWriter(sum, crc, &written, out)
	zip, _ := zlib.NewWriterLevel(w, zlib.NoCompression)

	_, _ = w.Write(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(index.names))))
	for _, name := range index.names {
		index.offsets = append(index.offsets, uint32(written))
		crc.Reset()
		_, _ = w.Write(p.objects[name].header())
		zip.Reset(w)
		_, _ = zip.Write(p.objects[name].data)
		_ = zip.Close()
		index.crcs = append(index.crcs, crc.Sum32())
	}
	index.packSum = sum.Sum(nil)
	_, _ = out.Write(index.packSum)
	return index
}

// header is a varint of the object's size, with its kind put in above the four lowest bits.
func (o object) header() []byte {
	size := uint64(len(o.data))
	return binary.AppendUvarint(nil, size>>4<<7|uint64(packedKinds[o.kind])<<4|size&15)
}

// encodeIndex returns the file of an index, in version 2.
func (p pack) encodeIndex(index packIndex) []byte {
	data := []byte("\xfftOc\x00\x00\x00\x02")
	for first := range 256 {
		upToFirst := sort.Search(len(index.names), func(i int) bool { return int(index.names[i][0]) > first })
		data = binary.BigEndian.AppendUint32(data, uint32(upToFirst))
	}
	for _, name := range index.names {
		data = append(data, name...)
	}
	for _, number := range append(index.crcs, index.offsets...) {
		data = binary.BigEndian.AppendUint32(data, number)
	}
	data = append(data, index.packSum...)
	sum := newHash(p.hashSize)
	sum.Write(data)
	return sum.Sum(data)
}

// A byteCount is a writer that only counts.
type byteCount int

func (n *byteCount) Write(data []byte) (int, error) {
	*n += byteCount(len(data))
	return len(data), nil
}
