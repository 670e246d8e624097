// Package olimpyx holds the formats that the participant client and the embedded
// hub share: Olimpyx's JSON bodies and error codes, and the config file of a
// participant home.
package olimpyx
