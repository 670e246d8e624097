// Package conf decodes the files that people write: policies, recipes and team
// files. It is strict, and an error starts with the file's name and the line.
package conf
