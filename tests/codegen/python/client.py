import sys

import redis

# isort: split
from mall import Keys

client = redis.Redis(host="127.0.0.1", port=int(sys.argv[1]))
keys = Keys("staging")
client.set(keys.product(1), "{}", ex=keys.product_ttl())
client.set(keys.sms_daily("+4915100001"), 1, ex=keys.sms_daily_ttl())
client.hset(keys.cart(1), "sku", "2")
client.expire(keys.cart(1), keys.cart_ttl())
assert keys.cart(1).encode() in client.scan_iter(keys.cart_scan_pattern())
