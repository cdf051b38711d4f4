package main

import (
	"os"

	"gopkg.in/redis.v5"

	mall "generated/mall"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[1]})
	keys := must(mall.ForEnv("staging"))
	must(client.Set(must(keys.Product(3)), "{}", keys.ProductTTL()).Result())
	must(client.Set(must(keys.SMSDaily("+4915100003")), 1, keys.SMSDailyTTL()).Result())
	must(client.HSet(must(keys.Cart(3)), "sku", 2).Result())
	must(client.Expire(must(keys.Cart(3)), keys.CartTTL()).Result())
}
