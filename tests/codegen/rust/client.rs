use redis::TypedCommands;

mod keys {
    include!(concat!(env!("OUT_DIR"), "/keys.rs"));
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let port = std::env::args().nth(1).ok_or("no port")?;
    let mut client = redis::Client::open(format!("redis://127.0.0.1:{port}"))?.get_connection()?;
    let keys = keys::Keys::for_env("staging")?;
    client.set_ex(keys.product(4)?, "{}", keys.product_ttl().as_secs())?;
    let daily = keys.sms_daily("+4915100004")?;
    client.set_ex(daily, 1, keys.sms_daily_ttl().as_secs())?;
    client.hset(keys.cart(4)?, "sku", 2)?;
    client.expire(keys.cart(4)?, keys.cart_ttl().as_secs() as i64)?;
    Ok(())
}
