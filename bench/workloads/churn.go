// JSON, sorting and compression in four goroutines, with garbage to collect, for three seconds.
package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"sort"
	"sync"
	"time"
)

type record struct {
	Name string
	Tags map[string]int
}

func churn() {
	records := make([]record, 2000)
	for index := range records {
		records[index] = record{fmt.Sprintf("w%x", index*7919%5003), map[string]int{"n": index}}
	}
	text, _ := json.Marshal(records)
	json.Unmarshal(text, &records)
	sort.Slice(records, func(a, b int) bool { return records[a].Name < records[b].Name })
	writer := gzip.NewWriter(io.Discard)
	writer.Write(text)
	writer.Close()
}

func main() {
	var group sync.WaitGroup
	until := time.Now().Add(3 * time.Second)
	for count := 0; count < 4; count++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for time.Now().Before(until) {
				churn()
			}
		}()
	}
	group.Wait()
}
