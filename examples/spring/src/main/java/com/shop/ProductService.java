package com.shop;

import org.springframework.cache.annotation.Cacheable;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Service;

/** Reads products from the database, through a cache. */
@Service
public class ProductService {
  private final JdbcTemplate database;

  public ProductService(JdbcTemplate database) {
    this.database = database;
  }

  /** A product's title. */
  @Cacheable(cacheNames = "product", key = "#id")
  public String title(long id) {
    return database.queryForObject("select title from product where id = ?", String.class, id);
  }
}
