spring:
  cache:
    type: redis
    redis:
      key-prefix: "shop:cache:"
      time-to-live: 10m
shop:
  session-minutes: 30
