package contender

import (
	"context"
	"time"
)

// A Catalog maps structs to structs, as a service's cache does. Each entry gets LongTTL.
// A caller changes no Product that it has stored or been given.
type Catalog interface {
	Get(key ProductKey) (Product, bool)
	// GetOrLoad calls the Catalog's Source on a miss.
	GetOrLoad(ctx context.Context, key ProductKey) (Product, error)
	Set(key ProductKey, value Product)
}

// A Source makes a key's Product afresh, as a query would.
type Source func(ProductKey) Product

// A ProductKey is the key of a Catalog.
type ProductKey struct {
	Shop uint16
	ID   int64
}

// A Product is an ordinary Go value.
type Product struct {
	ID               int64
	Name, Seller     string
	Tags             []string
	Sizes            []int32
	Created, Updated time.Time
	InStock          bool
}

// NewProductKey returns key number n. All are stored in as many bytes.
func NewProductKey(n uint32) ProductKey { return ProductKey{uint16(n % 100), firstID + int64(n)} }

const firstID = 1 << 28
