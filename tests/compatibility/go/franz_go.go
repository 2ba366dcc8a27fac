// Package compatibility pins franz-go, whose own tests the suite runs: see franz-go-tests.txt.
package compatibility

import _ "github.com/twmb/franz-go/pkg/kgo"
