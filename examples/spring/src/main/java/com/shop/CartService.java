package com.shop;

import org.springframework.stereotype.Service;

/** Keeps each user's cart until checkout. */
@Service
public class CartService {
  private final RedisStore store;

  public CartService(RedisStore store) {
    this.store = store;
  }

  public void add(long userId, String sku) {
    store.increment(RedisKeys.CART + userId, sku);
  }

  public void clear(long userId) {
    store.delete(RedisKeys.CART + userId);
  }
}
