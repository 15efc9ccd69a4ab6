package main

import (
	"cmp"
	"go/ast"
	"go/token"
	"slices"
	"strings"
)

// A fault spoils a guard. It goes by the statement's structure, and so survives a change of
// the names in it, and a move to another function or file.
type fault struct {
	guard string
	// edit returns the zero edit if the statement has no such part.
	edit func(guard) edit
}

// An edit replaces some of a file's text.
type edit struct {
	from, to token.Pos
	text     string
}

// rewriting returns the fault that puts a part of a guard in a template, in place of the $.
func rewriting(name, template string, part func(guard) ast.Node) fault {
	return fault{guard: name, edit: func(g guard) edit {
		n := part(g)
		if n == nil {
			return edit{}
		}
		return edit{n.Pos(), n.End(), strings.ReplaceAll(template, "$", g.textOf(n))}
	}}
}

func whole(g guard) ast.Node { return g.stmt }

// These keep the old text where it has no effect, so that its variables are still used.

func skip(name string) fault     { return rewriting(name, "if false { $ }", whole) }
func deferred(name string) fault { return rewriting(name, "defer $", whole) }
func always(name string) fault   { return value(name, "true || ($)") }
func never(name string) fault    { return value(name, "false && ($)") }

// value changes what a guard decides.
func value(name, template string) fault {
	return rewriting(name, template, func(g guard) ast.Node { return g.value() })
}

// insert puts code before a guard. Unlike the others, it breaks if that code's names change.
func insert(name, code string) fault { return rewriting(name, code+"; $", whole) }

// afterNext swaps a guard with the statement that follows it.
func afterNext(name string) fault {
	return fault{guard: name, edit: func(g guard) edit {
		if g.next == nil {
			return edit{}
		}
		return edit{g.stmt.Pos(), g.next.End(), g.textOf(g.next) + "; " + g.textOf(g.stmt)}
	}}
}

// binary returns a guard's nth use of an operator, from the left, or nil.
func (g guard) binary(op token.Token, nth int) *ast.BinaryExpr {
	var found []*ast.BinaryExpr
	for _, n := range g.head() {
		if b, ok := n.(*ast.BinaryExpr); ok && b.Op == op {
			found = append(found, b)
		}
	}
	slices.SortFunc(found, func(a, b *ast.BinaryExpr) int { return cmp.Compare(a.OpPos, b.OpPos) })
	if nth >= len(found) {
		return nil
	}
	return found[nth]
}

// neutral has the templates that make an operand change nothing.
var neutral = map[token.Token]string{
	token.LAND: "(true || ($))", token.LOR: "(false && ($))", token.ADD: "(($) & 0)", token.OR: "(($) & 0)",
}

func withoutLeft(name string, op token.Token, nth int) fault {
	return without(name, op, nth, func(b *ast.BinaryExpr) ast.Node { return b.X })
}

func withoutRight(name string, op token.Token, nth int) fault {
	return without(name, op, nth, func(b *ast.BinaryExpr) ast.Node { return b.Y })
}

func without(name string, op token.Token, nth int, operand func(*ast.BinaryExpr) ast.Node) fault {
	return rewriting(name, neutral[op], func(g guard) ast.Node {
		if b := g.binary(op, nth); b != nil {
			return operand(b)
		}
		return nil
	})
}

// operator changes a guard's first use of one.
func operator(name string, from, to token.Token) fault {
	return fault{guard: name, edit: func(g guard) edit {
		if b := g.binary(from, 0); b != nil {
			return edit{b.X.End(), b.Y.Pos(), to.String()}
		}
		return edit{}
	}}
}

// ofCall returns the fault that rewrites a guard's outermost call that has arguments, and is
// of the given method unless that is empty.
func ofCall(name, method string, rewrite func(callee string, args []string) string) fault {
	return fault{guard: name, edit: func(g guard) edit {
		for _, n := range g.head() {
			if call, ok := n.(*ast.CallExpr); ok && len(call.Args) > 0 && strings.HasSuffix(g.textOf(call.Fun), method) {
				var args []string
				for _, arg := range call.Args {
					args = append(args, g.textOf(arg))
				}
				return edit{call.Pos(), call.End(), rewrite(g.textOf(call.Fun), args)}
			}
		}
		return edit{}
	}}
}

func call(callee string, args ...string) string { return callee + "(" + strings.Join(args, ", ") + ")" }

func lastArgument(name, text string) fault {
	return ofCall(name, "", func(callee string, args []string) string { return call(callee, append(args[:len(args)-1], text)...) })
}

func swapArguments(name string) fault {
	return ofCall(name, "", func(callee string, args []string) string { return call(callee, args[1], args[0]) })
}

const cas = "CompareAndSwap"

// casSucceeds goes on as if a CAS had succeeded.
func casSucceeds(name string) fault {
	return ofCall(name, cas, func(callee string, args []string) string { return "(" + call(callee, args...) + " || true)" })
}

// casStores makes a CAS store whatever it finds.
func casStores(name string) fault {
	return ofCall(name, cas, func(callee string, args []string) string {
		return "(" + call(strings.TrimSuffix(callee, cas)+"Swap", args[1]) + " == " + args[0] + " || true)"
	})
}
