package statedir

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// Landings lists the commits with which an agent's work has landed.
func (a Agent) Landings() string { return filepath.Join(string(a), "landings.json") }

// Landing is the folder in which work is landed on one repository.
type Landing string

// AllLandings holds the Landing of each repository.
func (d Dir) AllLandings() string { return d.join("landings") }

// Landing returns the folder for the repository with this common git directory.
func (d Dir) Landing(repository string) Landing {
	return Landing(d.join("landings", fmt.Sprintf("%.8x", sha256.Sum256([]byte(repository)))))
}

// Lock is held for the whole of a landing.
func (l Landing) Lock() string { return filepath.Join(string(l), "lock") }

// Intent exists from just before a branch moves until its work tree has followed.
func (l Landing) Intent() string { return filepath.Join(string(l), "intent.json") }

// Scratch holds the checkout of the merged tree, and the home of its check.
func (l Landing) Scratch() string { return filepath.Join(string(l), "scratch") }
