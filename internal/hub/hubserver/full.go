package hubserver

import (
	"errors"
	"net/http"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/model/olimpyx"
)

// freedSpace frees some of the disk reserve if err may mean that the disk is full.
// It reports whether it freed anything, in which case the caller should try again.
func freedSpace(dir string, err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	switch e.Code() {
	// An exceeded disk quota shows up as a failed write.
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE, sqlite3.SQLITE_IOERR_WRITE:
		return reserve.Spend(dir)
	}
	return false
}

// endsSession reports whether a request ends a session. Only such requests may use the disk reserve.
func endsSession(r *http.Request) bool {
	for _, end := range []string{"/end", "/stop", "/revoke", olimpyx.EndByKeyPath} {
		if strings.HasSuffix(r.URL.Path, end) {
			return true
		}
	}
	return false
}
