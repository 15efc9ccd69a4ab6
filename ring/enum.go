package ring

import (
	"fmt"
	"strings"
)

// This file gives Scheme and KeyHash their text forms.

func enumString[E ~uint8](typeName string, names []string, e E) string {
	if int(e) >= len(names) {
		return fmt.Sprintf("%s(%d)", typeName, uint8(e))
	}
	return names[e]
}

func enumText[E ~uint8](what string, names []string, e E) ([]byte, error) {
	if int(e) >= len(names) {
		return nil, invalid("ring: unknown %s %d", what, uint8(e))
	}
	return []byte(names[e]), nil
}

func parseEnum[E ~uint8](what string, names []string, e *E, text []byte) error {
	for i, name := range names {
		if strings.EqualFold(name, string(text)) {
			*e = E(i)
			return nil
		}
	}
	return invalid("ring: unknown %s %q: want one of %s", what, text, strings.Join(names, ", "))
}
