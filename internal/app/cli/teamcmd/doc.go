// Package teamcmd has the commands for team files and recipes.
package teamcmd
