package server

import "testing"

func TestSlowInChromiumTheInboxFillsInAndHoldsStill(t *testing.T) {
	browse(t, serveDemo(t), "inbox")
}
