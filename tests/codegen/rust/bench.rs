//! For the benchmark: bench builder|plain ROUNDS KIND...

mod mall;

use std::hint::black_box;

fn time<T>(kind: &str, value: fn(u64) -> T, calls: [&dyn Fn(&T) -> String; 2]) {
    let options: Vec<String> = std::env::args().collect();
    if options.iter().any(|option| option == kind) {
        let call = calls[usize::from(options[1] == "plain")];
        let values: Vec<T> = (10..100).map(value).collect();
        for _ in 0..options[2].parse().unwrap() {
            for each in &values {
                black_box(call(black_box(each)));
            }
        }
    }
}

fn main() {
    let keys = black_box(mall::Keys::for_env("staging").unwrap());
    let prefix = keys.env_prefix();

    let builder = |id: &u64| keys.product(*id).unwrap();
    let plain = |id: &u64| format!("{prefix}mall:cache:product:{id}");
    time("int", |n| 1_000_000 + n, [&builder, &plain]);

    let builder = |name: &String| keys.switch(name).unwrap();
    let plain = |name: &String| format!("{prefix}mall:switch:{name}");
    let value = |n| format!("new-checkout-{n}");
    time("segment", value, [&builder, &plain]);

    let builder = |phone: &String| keys.sms_daily(phone).unwrap();
    let plain = |phone: &String| format!("{prefix}mall:limit:sms:{phone}:daily");
    time("phone", |n| format!("+49151000000{n}"), [&builder, &plain]);

    let builder = |token: &String| keys.session(token).unwrap();
    let plain = |token: &String| format!("{prefix}mall:session:token:{token}");
    let value = |n| format!("3f2b8c1e-9a4d-4e7f-8b6a-0c5d1e2f3a{n}");
    time("uuid", value, [&builder, &plain]);
}
