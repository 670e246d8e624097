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

// madeRoom reports whether err can be a full disk's, and some of the reserve has been freed for another try.
func madeRoom(dir string, err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return false
	}
	// A quota gives a failed write.
	code := e.Code()
	return (code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR_SHMSIZE || code == sqlite3.SQLITE_IOERR_WRITE) && reserve.Spend(dir)
}

// endsSession says whether a request may use the reserve.
func endsSession(r *http.Request) bool {
	for _, end := range []string{"/end", "/stop", "/revoke", olimpyx.EndByKeyPath} {
		if strings.HasSuffix(r.URL.Path, end) {
			return true
		}
	}
	return false
}
