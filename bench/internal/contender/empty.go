package contender

// The empty store keeps nothing, so its latency is that of the machine, the
// scheduler and the clock.
func init() {
	register(Contender{
		Name:  "empty",
		Role:  Empty,
		Table: func(Spec) (Table, error) { return emptyTable{}, nil },
		Cache: func(Spec) (Cache, error) { return emptyCache{}, nil },
	})
}

type emptyTable struct{}

func (emptyTable) Get(Key) (uint64, bool) { return 0, false }
func (emptyTable) Set(Key, uint64)        {}

type emptyCache struct{}

func (emptyCache) Get([]byte, string) ([]byte, bool) { return nil, false }
func (emptyCache) Set(string, []byte)                {}
