package main

import (
	"fmt"
	"io"
	"time"
)

// A progress is a line on a terminal that counts requests.
type progress struct {
	w     io.Writer
	shown time.Time
	width int
}

func (p *progress) show(requests int64) {
	if time.Since(p.shown) >= 200*time.Millisecond {
		p.width, _ = fmt.Fprintf(p.w, "\r%s requests", grouped(requests))
		p.shown = time.Now()
	}
}

func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.w, "\r%*s\r", p.width, "")
		p.width = 0
	}
}
