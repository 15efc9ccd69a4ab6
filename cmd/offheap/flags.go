package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// parse parses flags wherever they stand among the operands, which it returns.
// Everything after "--" is an operand.
func parse(flags *flag.FlagSet, args []string) ([]string, error) {
	var operands []string
	for {
		if err := flags.Parse(args); err == flag.ErrHelp {
			return nil, err
		} else if err != nil {
			return nil, usageError(err.Error())
		}
		rest := flags.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			return append(operands, rest...), nil
		}
		operands, args = append(operands, rest[0]), rest[1:]
	}
}

// given reports whether the user set the named flag.
func given(flags *flag.FlagSet, name string) (set bool) {
	flags.Visit(func(f *flag.Flag) { set = set || f.Name == name })
	return set
}

// setList returns a flag's function that reads values between commas into *list,
// from the smallest up.
func setList[T cmp.Ordered, P interface {
	*T
	Set(string) error
}](list *[]T) func(string) error {
	return func(s string) error {
		*list = nil
		for i, item := range strings.Split(s, ",") {
			if i > 0 && len(item) >= 3 && item[0] == '0' && item[1] != '.' {
				return errors.New("commas separate the sizes of a list: write a number without them")
			}
			var v T
			if err := P(&v).Set(strings.TrimSpace(item)); err != nil {
				return err
			}
			*list = append(*list, v)
		}
		slices.Sort(*list)
		*list = slices.Compact(*list)
		return nil
	}
}

// A count is a flag's whole number, at least 1 once it is set.
type count int

func (n count) String() string { return strconv.Itoa(int(n)) }

func (n *count) Set(s string) error {
	v, err := strconv.Atoi(s)
	if errors.Is(err, strconv.ErrRange) {
		return errors.New("out of range")
	}
	if err != nil || v < 1 {
		return errors.New("want a whole number, at least 1")
	}
	*n = count(v)
	return nil
}

// A byteSize is a number of bytes, written as in 256MiB.
type byteSize int64

var units = map[string]float64{
	"": 1, "b": 1,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	"kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
}

func (b *byteSize) Set(s string) error {
	number := strings.TrimRightFunc(s, unicode.IsLetter)
	v, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	v *= units[strings.ToLower(s[len(number):])]
	if err != nil || v < 1 {
		return errors.New("want a size above zero, such as 65536, 256MiB or 1.5GB")
	}
	if v >= math.MaxInt64 {
		return errors.New("beyond the address space")
	}
	*b = byteSize(v)
	return nil
}

// approximateSize converts a sum of sizes, which may be beyond an int64.
func approximateSize(bytes float64) byteSize { return byteSize(min(bytes, 1<<62)) }

func (b byteSize) String() string {
	v, unit := float64(b), ""
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if v >= 1024 {
			v, unit = v/1024, larger
		}
	}
	if unit == "" {
		return fmt.Sprintf("%d B", int64(b))
	}
	return fmt.Sprintf("%.1f %s", v, unit)
}
