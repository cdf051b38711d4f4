package com.shop;

import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Service;

/** Signs users in with a code. {@link #updateProfile} has the mistake that the guide finds. */
@Service
public class AccountService {
  private final RedisStore store;

  @Value("${shop.session-minutes}")
  private long sessionMinutes;

  public AccountService(RedisStore store) {
    this.store = store;
  }

  public void rememberCode(long userId, String code) {
    store.put(RedisKeys.LOGIN_CODE + userId, code, Duration.ofMinutes(2));
  }

  public boolean signIn(long userId, String code, String profile) {
    if (!code.equals(store.get(RedisKeys.LOGIN_CODE + userId))) {
      return false;
    }
    store.put(RedisKeys.SESSION + userId, profile, Duration.ofMinutes(sessionMinutes));
    return true;
  }

  public void updateProfile(long userId, String profile) {
    store.put(RedisKeys.SESSION + userId, profile);
  }
}
