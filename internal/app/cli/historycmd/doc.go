// Package historycmd has the commands that show, export and verify what runs have done.
package historycmd
