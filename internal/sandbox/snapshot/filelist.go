package snapshot

import (
	"encoding/binary"
	"errors"
)

// A fileList is all files of the first snapshot. Each later one reads it, so it has an encoding that is several
// times as fast as gob's own.
type fileList []file

// GobEncode leaves out what only a changed file has.
func (l fileList) GobEncode() ([]byte, error) {
	data := binary.AppendUvarint(make([]byte, 0, 100*len(l)), uint64(len(l)))
	for i := range l {
		f := &l[i]
		for _, text := range [...]string{f.Path, f.ID, f.Lost} {
			data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
		}
		s := f.Stamp
		for _, n := range [...]uint64{uint64(f.Mode), uint64(s.Size), uint64(s.Changed), s.Inode, uint64(f.Kept.Line)} {
			data = binary.AppendUvarint(data, n)
		}
	}
	return data, nil
}

// GobDecode reads what GobEncode wrote.
func (l *fileList) GobDecode(data []byte) error {
	all, at, damaged := string(data), 0, false
	number := func() uint64 {
		n, size := binary.Uvarint(data[at:])
		at += max(size, 0)
		damaged = damaged || size <= 0
		return n
	}
	text := func() string {
		stated := number()
		size := int(min(stated, uint64(len(data)-at)))
		at += size
		return all[at-size : at]
	}
	*l = make(fileList, min(number(), uint64(len(data))))
	for i := range *l {
		f := &(*l)[i]
		f.Path, f.ID, f.Lost = text(), text(), text()
		f.Mode = uint32(number())
		f.Stamp = stamp{Size: int64(number()), Changed: int64(number()), Inode: number()}
		f.Kept.Line = int(number())
	}
	if damaged {
		return errors.New("its list of files is damaged")
	}
	return nil
}
