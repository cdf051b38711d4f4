package com.shop;

import java.time.Duration;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.stereotype.Component;

/** The service's own wrapper around Spring's template. */
@Component
public class RedisStore {
  private final StringRedisTemplate template;

  public RedisStore(StringRedisTemplate template) {
    this.template = template;
  }

  public String get(String key) {
    return template.opsForValue().get(key);
  }

  public void put(String key, String value) {
    template.opsForValue().set(key, value);
  }

  public void put(String key, String value, Duration ttl) {
    template.opsForValue().set(key, value, ttl);
  }

  public void increment(String key, String field) {
    template.opsForHash().increment(key, field, 1);
  }

  public void delete(String key) {
    template.delete(key);
  }
}
