package schema

import (
	"fmt"
	"reflect"
	"strings"
)

// Describe returns the schema of t as text, such as
//
//	{ID int64;Tags []string;Next *#0}
//
// Two types have the same text if they unfold to the same fields and kinds, whatever types
// are called and however they are shared. Stored values carry its hash, so it must not change.
func Describe(t reflect.Type) string {
	g := graph{byType: map[reflect.Type]*node{}}
	root := g.add(t)
	g.classify()
	var text strings.Builder
	root.write(&text, map[int]int{})
	return text.String()
}

// A node is one type.
type node struct {
	label string // its text, with a hole for each part
	parts []*node
	class int // equal for nodes that unfold alike
}

const hole = "\x00"

// A graph is a type and all that it leads to.
type graph struct {
	nodes  []*node
	byType map[reflect.Type]*node
}

func (g *graph) add(t reflect.Type) *node {
	if n := g.byType[t]; n != nil {
		return n
	}
	label, parts := outline(t)
	n := &node{label: label}
	g.byType[t], g.nodes = n, append(g.nodes, n)
	for _, part := range parts {
		n.parts = append(n.parts, g.add(part))
	}
	return n
}

// classify splits the nodes by their labels and their parts' classes, until no class splits.
func (g *graph) classify() {
	for count := 0; ; {
		classes, next := map[string]int{}, make([]int, len(g.nodes))
		for i, n := range g.nodes {
			signature := []byte(n.label)
			for _, part := range n.parts {
				signature = fmt.Appendf(signature, " %d", part.class)
			}
			if _, ok := classes[string(signature)]; !ok {
				classes[string(signature)] = len(classes)
			}
			next[i] = classes[string(signature)]
		}
		for i, n := range g.nodes {
			n.class = next[i]
		}
		if len(classes) == count {
			return
		}
		count = len(classes)
	}
}

// write numbers each class that has parts when it first comes, and after that writes the number.
func (n *node) write(text *strings.Builder, numbers map[int]int) {
	if number, ok := numbers[n.class]; ok {
		fmt.Fprintf(text, "#%d", number)
		return
	}
	if len(n.parts) > 0 {
		numbers[n.class] = len(numbers)
	}
	for i, piece := range strings.Split(n.label, hole) {
		text.WriteString(piece)
		if i < len(n.parts) {
			n.parts[i].write(text, numbers)
		}
	}
}

func outline(t reflect.Type) (label string, parts []reflect.Type) {
	switch FormOf(t) {
	case Time:
		return "time", nil
	case Padding:
		return "{_}", nil
	case Appended, Marshaled:
		if pkg := t.PkgPath(); pkg == "net/netip" || pkg == "net/url" { // whose fields change with Go's releases
			return "binary(" + t.String() + ")", nil
		}
		label, parts = outlineKind(t)
		return "binary(" + label + ")", parts
	}
	if t.PkgPath() == "math/big" && t.Name() == "Word" { // a number's digits, whose base is the machine's
		return fmt.Sprint("word", t.Bits()), nil
	}
	return outlineKind(t)
}

func outlineKind(t reflect.Type) (label string, parts []reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + hole, []reflect.Type{t.Elem()}
	case reflect.Slice:
		return "[]" + hole, []reflect.Type{t.Elem()}
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), hole), []reflect.Type{t.Elem()}
	case reflect.Map:
		return "map[" + hole + "]" + hole, []reflect.Type{t.Key(), t.Elem()}
	case reflect.Struct:
		var fields []string
		for _, f := range Fields(t) {
			fields, parts = append(fields, f.Name+" "+hole), append(parts, f.Type)
		}
		return "{" + strings.Join(fields, ";") + "}", parts
	}
	return t.Kind().String(), nil
}
