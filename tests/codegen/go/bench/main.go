// For the benchmark: bench builder|plain ROUNDS KIND...
package main

import (
	"fmt"
	"os"
	"strconv"

	mall "generated/mall"
)

var last string

func repeat[T any](value func(int) T, builder func(T) (string, error), format, prefix string) {
	var values [90]T
	for n := range values {
		values[n] = value(n + 10)
	}
	isBuilder := os.Args[1] == "builder"
	for left, _ := strconv.Atoi(os.Args[2]); left > 0; left-- {
		for _, each := range values {
			if !isBuilder {
				last = fmt.Sprintf(format, prefix, each)
			} else if last, _ = builder(each); last == "" {
				panic("refused")
			}
		}
	}
}

func main() {
	keys, _ := mall.ForEnv("staging")
	prefix := keys.EnvPrefix()
	after := func(start string) func(int) string {
		return func(n int) string { return start + strconv.Itoa(n) }
	}
	for _, kind := range os.Args[3:] {
		switch kind {
		case "int":
			repeat(func(n int) int64 { return int64(1_000_000 + n) }, keys.Product, "%small:cache:product:%d", prefix)
		case "segment":
			repeat(after("new-checkout-"), keys.Switch, "%small:switch:%s", prefix)
		case "phone":
			repeat(after("+49151000000"), keys.SMSDaily, "%small:limit:sms:%s:daily", prefix)
		case "uuid":
			repeat(after("3f2b8c1e-9a4d-4e7f-8b6a-0c5d1e2f3a"), keys.Session, "%small:session:token:%s", prefix)
		}
	}
}
