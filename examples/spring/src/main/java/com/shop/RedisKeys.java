package com.shop;

/** The prefixes of the service's Redis keys. */
final class RedisKeys {
  /** The code that was sent by SMS. */
  static final String LOGIN_CODE = "shop:login:code:";

  /** A signed-in user's profile. */
  static final String SESSION = "shop:session:";

  /** The quantity of each item in a user's cart. */
  static final String CART = "shop:cart:";

  private RedisKeys() {}
}
